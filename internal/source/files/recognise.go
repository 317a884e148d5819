package files

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"io"

	"github.com/zeebo/xxh3"

	"freshet/internal/control"
	"freshet/internal/staging"
)

// version is what was last loaded from a path. Only the last counts, so that contents A, B, A are three loads.
type version struct {
	path, stamp string
	size        int64
	digest      []byte
	request     int64
}

func (v version) sameContent(other version) bool {
	return v.request > 0 && v.size == other.size && hmac.Equal(v.digest, other.digest)
}

// digest keys a fast 128-bit hash, so that it tells nothing about masked values. The hash need not withstand forgery:
// whoever could use a collision can write the file anyway.
func (l *Loader) digest(ctx context.Context, content *io.SectionReader) ([]byte, error) {
	const step = 4 << 20
	hash, buffer := xxh3.New128(), make([]byte, 256<<10)
	for offset := int64(0); offset < content.Size() && ctx.Err() == nil; offset += step {
		if _, err := io.CopyBuffer(hash, io.NewSectionReader(content, offset, step), buffer); err != nil {
			return nil, err
		}
	}
	mac := hmac.New(sha256.New, l.secret)
	mac.Write(hash.Sum(nil))
	return mac.Sum(nil), ctx.Err()
}

// recall gives the last versions by path: of one, or with "" of all.
func (l *Loader) recall(ctx context.Context, from control.Reader, path string) (map[string]version, error) {
	const all = "select path, stamp, size, digest, request from loaded_files where source = $1"
	query := control.Select(from, all, l.source.Name)
	if path != "" {
		query = control.Select(from, all+" and path = $2", l.source.Name, path)
	}
	versions, err := control.Collect(ctx, query, func(v *version) []any {
		return []any{&v.path, &v.stamp, &v.size, &v.digest, &v.request}
	})
	byPath := make(map[string]version, len(versions))
	for _, v := range versions {
		byPath[v.path] = v
	}
	return byPath, err
}

// remember never goes back to an earlier request.
func (l *Loader) remember(ctx context.Context, tx control.Tx, v version) error {
	const save = `insert into loaded_files values ($1, $2, $3, $4, $5, $6) on conflict (source, path) do update
		set stamp = excluded.stamp, size = excluded.size, digest = excluded.digest, request = excluded.request
		where loaded_files.request <= excluded.request`
	_, err := tx.Exec(ctx, save, l.source.Name, v.path, v.stamp, v.size, v.digest, v.request)
	return err
}

// restamp spares later loads the reading of a file that was only touched.
func (l *Loader) restamp(ctx context.Context, v version) error {
	return l.staging.Write(ctx, l.source.Stream, func(w *staging.Writer) error { return l.remember(ctx, w.Tx, v) })
}
