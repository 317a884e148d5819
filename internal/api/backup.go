package api

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"time"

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
			download := &impatientWriter{to: w}
			if err := take(ctx, download); err != nil && !download.begun {
				writeError(ctx, w, err)
			} else if err != nil {
				slog.Error("a backup has failed", "error", err)
			}
			download.allow(time.Time{})
		}}, nil
	})
}

// impatientWriter gives up on a client that has stopped reading, which would keep pruning paused for good.
type impatientWriter struct {
	to    http.ResponseWriter
	begun bool
}

func (w *impatientWriter) allow(until time.Time) {
	_ = http.NewResponseController(w.to).SetWriteDeadline(until) // in-process calls have no deadlines, and need none
}

func (w *impatientWriter) Write(content []byte) (written int, err error) {
	const piece, patience = 256 << 10, time.Minute
	for w.begun = true; written < len(content) && err == nil; {
		var n int
		w.allow(time.Now().Add(patience))
		n, err = w.to.Write(content[written:min(written+piece, len(content))])
		written += n
	}
	return written, err
}
