// Package step does what the steps of chains say. Like the commands, it is a client of the API.
package step

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"freshet/internal/api"
	"freshet/internal/chain"
	"freshet/internal/daemon"
	"freshet/internal/project"
)

// Steps implements chain.Steps.
type Steps struct{ Client *api.Client }

// doing is one attempt at a step.
type doing struct {
	Steps
	chain.Call
}

var kinds = map[project.StepKind]func(doing, context.Context) (string, error){
	project.StartRealtime: doing.startRealtime,
	project.StopRealtime:  doing.stopRealtime,
	project.CloseRequest:  doing.closeRequest,
	project.LoadFiles:     doing.load,
	project.RunTransfer:   doing.transfer,
	project.Activate:      doing.activate,
	project.RetryErrors:   doing.retryErrors,
	project.UndoPrevious:  doing.undoPrevious,
	project.Delete:        doing.delete,
	project.Assert:        doing.assert,
	project.Export:        doing.export,
	project.Webhook:       doing.webhook,
	project.Command:       doing.command,
}

// Do implements chain.Steps.
func (s Steps) Do(ctx context.Context, call chain.Call) (string, error) {
	return kinds[call.Kind](doing{s, call}, api.WithCaller(ctx, daemon.ByChain+call.Run.Chain))
}

// ask makes a call, which is a POST if it has a body.
func ask[T any](ctx context.Context, client *api.Client, path string, body any) (answer T, err error) {
	var raw []byte
	if body == nil {
		raw, err = client.Get(ctx, path)
	} else {
		raw, err = client.Post(ctx, path, body)
	}
	if err != nil {
		return answer, err
	}
	return answer, json.Unmarshal(raw, &answer)
}

func count(n int64, thing string) string { return english.Plural(int(n), thing, "") }

func counted(records, failed, held int64) string {
	if failed+held == 0 {
		return count(records, "record")
	}
	return fmt.Sprintf("%s, %d failed, %d held", count(records, "record"), failed, held)
}
