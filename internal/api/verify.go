package api

import (
	"context"
	"net/http"
	"os"

	"github.com/danielgtaylor/huma/v2"

	"freshet/internal/verify"
)

type verifyCall struct {
	Name  string `path:"name"`
	Limit int    `query:"limit" default:"100" minimum:"0" maximum:"1000000" doc:"The most keys to name"`
}

func (s *server) routeVerify(api huma.API) {
	route(api, http.MethodPost, "/v1/stores/{name}/verify", "Compare a store with the table that it mirrors",
		func(ctx context.Context, in *verifyCall) (report verify.Report, err error) {
			ctx = leaveGate(ctx)
			err = s.spooling(func(spool *os.File) (err error) {
				report, err = verify.Comparison{Databases: s.Databases, Activate: s.Daemon.Rush, Spool: spool, Limit: in.Limit}.Run(ctx, in.Name)
				return err
			})
			return report, err
		})
}
