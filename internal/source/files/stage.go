package files

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"strings"

	"golang.org/x/sync/errgroup"

	"freshet/internal/format"
	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/staging"
)

// input is a file's content, ready to be read.
type input struct {
	name, stamp string
	content     *io.SectionReader
	unchanged   func() error // fails if what has been read cannot be trusted
}

// load stages a file, unless it has the content with which it was loaded last.
func (l *Loader) load(ctx context.Context, in input, known version, options Options) (_ Outcome, err error) {
	now := version{path: in.name, stamp: in.stamp, size: in.content.Size()}
	if !options.Again && known.request > 0 && known.size == now.size {
		// It has probably just been touched, and the digest alone costs far less than decoding.
		now.digest, err = l.digest(ctx, in.content)
		if err := cmp.Or(in.unchanged(), err); err != nil {
			return Outcome{}, err
		}
		if known.sameContent(now) {
			now.request = known.request
			return Outcome{in.name, now.request, true}, l.restamp(ctx, now)
		}
	}
	r := &reading{Loader: l, input: in, now: now, draft: l.staging.NewDraft(l.source), undeclared: map[string]int64{}}
	defer func() {
		if err := r.draft.Discard(context.WithoutCancel(ctx)); err != nil {
			slog.Warn("an unfinished load keeps its disk space until the next start", "file", in.name, "error", err)
		}
	}()
	err = r.read(ctx, options.Progress)
	if err := cmp.Or(in.unchanged(), ctx.Err(), err); err != nil { // a change explains whatever else went wrong
		return Outcome{}, err
	}
	if r.records == 0 && l.settings.IfEmpty == project.EmptyFails {
		return Outcome{}, badContent{problem.New(problem.Invalid, "%s has no records, and source %q has if_empty: fail", in.name, l.source.Name)}
	}
	return r.commit(ctx, options)
}

// reading takes one file into a draft.
type reading struct {
	*Loader
	input
	now        version
	draft      *staging.Draft
	records    int64
	undeclared map[string]int64
}

// read decodes, writes and takes the digest side by side.
func (r *reading) read(ctx context.Context, progress func(file string, done, size int64)) error {
	type portion struct {
		format.Decoded
		done int64
	}
	portions := make(chan portion, 1)
	group, ctx := errgroup.WithContext(ctx)
	if r.now.digest == nil {
		group.Go(func() (err error) {
			r.now.digest, err = r.digest(ctx, r.content)
			return err
		})
	}
	group.Go(func() error {
		defer close(portions)
		file := format.File{Name: r.name, Content: r.content, Reading: r.settings.Reading}
		return r.blame(r.layout.DecodeFile(ctx, file, func(records format.Decoded, done int64) error {
			select {
			case portions <- portion{records, done}:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		}))
	})
	group.Go(func() error {
		for p := range portions {
			if err := r.add(ctx, p.Decoded); err != nil {
				return err
			}
			if progress != nil {
				progress(r.name, p.done, r.now.size)
			}
		}
		return nil
	})
	return group.Wait()
}

func (r *reading) add(ctx context.Context, decoded format.Decoded) error {
	for _, part := range decoded.Parts {
		if err := r.draft.Add(ctx, part); err != nil {
			return err
		}
	}
	r.records += decoded.Records
	for name, records := range decoded.Undeclared {
		if _, seen := r.undeclared[name]; seen || len(r.undeclared) < staging.MostUndeclared {
			r.undeclared[name] += records
		}
	}
	return nil
}

// blame sees to it that a decoder's error names the file, and tells bad content from a failure to read.
func (r *reading) blame(err error) error {
	if err == nil {
		return nil
	}
	if _, failedToRead := errors.AsType[*fs.PathError](err); failedToRead {
		return err
	}
	kind := cmp.Or(problem.KindOf(err), problem.Invalid)
	if strings.Contains(err.Error(), r.name) {
		return badContent{problem.New(kind, "%w", err)}
	}
	return badContent{problem.New(kind, "%s: %w", r.name, err)}
}

// commit makes the draft a request, and notes the file as loaded.
func (r *reading) commit(ctx context.Context, options Options) (outcome Outcome, err error) {
	err = r.staging.Write(ctx, r.source.Stream, func(w *staging.Writer) error {
		// The loader's turn only spares work. While a project is being changed, its source has two loaders.
		known, err := r.recall(ctx, w.Tx, r.name)
		if last := known[r.name]; err != nil || !options.Again && last.sameContent(r.now) {
			outcome = Outcome{r.name, last.request, true}
			return err
		}
		request, err := w.AppendFile(ctx, r.draft, r.name, options.Full)
		if err != nil {
			return err
		}
		r.now.request, outcome = request.Number, Outcome{File: r.name, Request: request.Number}
		if err := r.remember(ctx, w.Tx, r.now); err != nil {
			return err
		}
		return w.NoteUndeclared(ctx, r.source.Name, r.undeclared)
	})
	return outcome, err
}
