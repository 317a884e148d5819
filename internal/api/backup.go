package api

import (
	"context"
	"io"
	"log/slog"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
)

// BackupPath answers with the backup itself, so that a caller names no place on the server.
const BackupPath = "/v1/backup"

const tarType = "application/x-tar"

func routeBackup(api huma.API, take func(context.Context, io.Writer) error) {
	operation := huma.Operation{
		OperationID: "take-backup", Method: http.MethodPost, Path: BackupPath, Summary: "Take a backup",
		Responses: map[string]*huma.Response{"200": {
			Description: "The backup's files. It is complete only if the last is manifest.json; failure.txt has the cause if not",
			Content:     map[string]*huma.MediaType{tarType: {}},
		}},
	}
	huma.Register(api, operation, func(ctx context.Context, _ *struct{}) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(call huma.Context) {
			_, w := humago.Unwrap(call)
			w.Header().Set("Content-Type", tarType)
			download := &downloadWriter{to: w}
			if err := take(ctx, download); err != nil && !download.begun {
				writeError(ctx, w, err)
			} else if err != nil {
				slog.Error("a backup has failed", "error", err)
			}
		}}, nil
	})
}

// downloadWriter knows whether it is too late for a refusal.
type downloadWriter struct {
	to    io.Writer
	begun bool
}

func (w *downloadWriter) Write(content []byte) (int, error) {
	w.begun = true
	return w.to.Write(content)
}
