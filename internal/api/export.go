package api

import (
	"io"
	"net/http"
	"os"
	"strconv"
	"time"

	"freshet/internal/export"
)

// The headers of an export.
const (
	RowsHeader      = "Freshet-Rows"
	FreshAsOfHeader = "Freshet-Fresh-As-Of"
)

// export writes the whole result to disk before it sends any. A slow client then holds no read open, an error that
// comes late still gets its status, and Content-Length shows up an answer that is cut short.
func (s *server) export(w http.ResponseWriter, r *http.Request, job export.Job) {
	err := s.spooling(func(spool *os.File) error {
		summary, err := job.Run(r.Context(), s.Queries, spool)
		if err != nil {
			return err
		}
		size, err := spool.Seek(0, io.SeekCurrent)
		if err == nil {
			_, err = spool.Seek(0, io.SeekStart)
		}
		if err != nil {
			return err
		}
		w.Header().Set("Content-Type", job.Format.MediaType())
		w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
		w.Header().Set(RowsHeader, strconv.FormatInt(summary.Rows, 10))
		w.Header().Set(FreshAsOfHeader, summary.FreshAsOf.UTC().Format(time.RFC3339Nano))
		_, _ = io.Copy(w, spool) // a client that gets less than the length knows
		return nil
	})
	if err != nil {
		writeError(r.Context(), w, err)
	}
}
