package backup

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"freshet/internal/control"
	"freshet/internal/feed"
	"freshet/internal/problem"
	"freshet/internal/record"
	"freshet/internal/sqltext"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// partSize ends a part, before compression. A few parts are in memory at a time.
const partSize = 16 << 20

// withheld has the expressions that stand in for columns which may hold a secret, by table and column.
var withheld = map[string]map[string]string{"subscribers": feed.WithoutURL}

// Take writes a backup as a tar stream, whose last file is the manifest. If it fails after it has begun to write, the
// last file has the cause. Nothing is pruned, erased or redefined meanwhile.
func (d Databases) Take(ctx context.Context, origin Origin, to io.Writer) error {
	release, err := d.Staging.ForBackup(ctx)
	if err != nil {
		return err
	}
	w := &packer{Manifest: Manifest{Layout: layout, Origin: origin}, stream: tar.NewWriter(to)}
	if err = d.refuseUnfit(ctx); err == nil {
		w.Formats, err = d.formats(ctx)
	}
	if err == nil {
		w.TakenAt = control.Now()
		err = d.snapshot(ctx, func(from control.Reader, tables []*table) error {
			return w.pack(ctx, from, d.Warehouse.Dialect(), tables)
		})
	}
	if lost := release(); err == nil {
		err = lost
	}
	if err != nil {
		if w.begun { // if this fails too, the manifest is still missing
			_ = errors.Join(w.add(failureFile, []byte(err.Error())), w.stream.Close())
		}
		return err
	}
	manifest, err := w.encode()
	if err != nil {
		return err
	}
	return errors.Join(w.add(manifestFile, manifest), w.stream.Close())
}

func (d Databases) refuseUnfit(ctx context.Context) error {
	if err := RefuseHalfRestored(ctx, d.Staging); err != nil {
		return err
	}
	return d.Warehouse.Read(ctx, func(from control.Reader) error {
		used, err := control.Select(from, "select 1 from freshet.revisions limit 1").Find(ctx, new(int))
		if err == nil && !used {
			return problem.New(problem.Conflict, "the project has never run on this warehouse, so there is nothing to back up; "+
				"to move a project, take the backup before you change warehouse:")
		}
		return err
	})
}

// packer writes the stream, and keeps the manifest up.
type packer struct {
	Manifest
	stream *tar.Writer
	begun  bool
}

func (w *packer) add(name string, content []byte) error {
	w.begun = true
	err := w.stream.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(content)), ModTime: w.TakenAt})
	if err == nil {
		_, err = w.stream.Write(content)
	}
	return err
}

// pack reads one part while it compresses and writes the one before.
func (w *packer) pack(ctx context.Context, from control.Reader, dialect warehouse.Dialect, tables []*table) error {
	tables = slices.DeleteFunc(tables, func(t *table) bool { return t.name == viewsTable })
	first := len(w.Tables)
	for _, t := range tables {
		if t.columns = slices.DeleteFunc(t.columns, isDerived); !plainName.MatchString(t.name) {
			return fmt.Errorf("table %s is not one of Freshet's; move it to another schema", t)
		}
		w.Tables = append(w.Tables, Table{Name: t.name, Columns: t.columns})
	}
	type filled struct {
		of   *Table
		rows *record.Builder
	}
	parts := make(chan filled)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(parts)
		for i, t := range tables {
			err := readParts(ctx, from, dialect, t, func(rows *record.Builder) error {
				select {
				case parts <- filled{&w.Tables[first+i], rows}:
					return nil
				case <-ctx.Done():
					return ctx.Err()
				}
			})
			if err != nil {
				return fmt.Errorf("reading table %s: %w", t.name, err)
			}
		}
		return nil
	})
	group.Go(func() error {
		compressor, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
		if err != nil {
			return err
		}
		var plain bytes.Buffer
		var packed []byte
		for next := range parts {
			plain.Reset()
			if err := next.rows.Batch().Encode(&plain); err != nil {
				return err
			}
			packed = compressor.EncodeAll(plain.Bytes(), packed[:0])
			name := fmt.Sprintf("%s.%d.arrows.zst", next.of.Name, len(next.of.Parts)+1)
			next.of.Parts = append(next.of.Parts, Part{name, next.rows.Len(), len(packed), checksum(packed)})
			if err := w.add(name, packed); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

func isDerived(c Column) bool { return slices.Contains(store.DerivedColumns, c.Name) }

func readParts(ctx context.Context, from control.Reader, dialect warehouse.Dialect, t *table, emit func(*record.Builder) error) error {
	_, onlyText := from.(warehouse.Streamer)
	texts, types := make([]string, len(t.columns)), make([]record.Type, len(t.columns))
	for i, column := range t.columns {
		if texts[i], types[i] = withheld[t.name][column.Name], column.Type; texts[i] == "" {
			texts[i] = sqltext.Name(column.Name)
		}
		if !t.inSQLite && (onlyText || column.Type.Kind != record.Bytes) {
			texts[i] = dialect.Text(texts[i], column.Type)
		}
	}
	columns := Table{Columns: t.columns}.batchColumns()
	rows := record.NewBuilder(columns)
	err := warehouse.StreamValues(ctx, from, "select "+strings.Join(texts, ", ")+" from "+t.String(), types, func(values []record.Value) error {
		for i, value := range values {
			switch {
			case !value.Set:
			case types[i].IsMoment():
				rows.SetText(i, neutralMoment(value.Text, types[i]))
			case onlyText && types[i].Kind == record.Bytes:
				decoded, err := base64.StdEncoding.DecodeString(value.Text)
				if err != nil {
					return err
				}
				rows.SetBytes(i, decoded)
			default:
				rows.SetText(i, value.Text)
			}
		}
		if rows.EndRow(); rows.Size() < partSize {
			return nil
		}
		full := rows
		rows = record.NewBuilder(columns)
		return emit(full)
	})
	if err != nil || rows.Len() == 0 {
		return err
	}
	return emit(rows)
}

// neutralMoment is for what only a rule can give, and the standard form does not cover: a year before 1 or after 9999.
// DuckDB's way to write the era is the one that both engines read.
func neutralMoment(text string, t record.Type) string {
	if moment, early := strings.CutSuffix(text, " BC"); early {
		day, clock, _ := strings.Cut(moment, " ")
		text = strings.TrimSpace(day + " (BC) " + clock)
	}
	if t.Kind == record.TimestampTZ && !strings.HasSuffix(text, "Z") && !strings.HasSuffix(text, "infinity") {
		return text + "+00"
	}
	return text
}
