package simulation

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"freshet/internal/api"
	"freshet/internal/app"
	"freshet/internal/backup"
	"freshet/internal/control"
	"freshet/internal/daemon"
	"freshet/internal/warehouse/enginetest"
)

// pushing is postings that are only pushed.
type pushing struct{ part }

func newPushing(w *world) part { return pushing{newPostings(w)} }

func (p pushing) acts() []act { return p.part.acts()[:1] }

// restoring moves the project to a new place through a backup, which changes no model. It needs the saboteur.
type restoring struct{ *world }

func newRestoring(w *world) part { return restoring{w} }

func (r restoring) acts() []act               { return []act{{"back up and restore", r.move}} }
func (restoring) differs(daemon.Status) error { return nil }

func (r restoring) move() {
	r.parts[0].acts()[0].do()
	var folder *backup.Folder
	r.persist("back up", func(ctx context.Context) (err error) {
		folder, err = backup.Save(ctx, r.TempDir(), func() (io.ReadCloser, error) {
			response, err := r.observer.Stream(ctx, http.MethodPost, api.BackupPath, nil)
			if err != nil {
				return nil, err
			}
			return response.Body, nil
		})
		return err
	})
	r.adversary.stop()
	parts := os.DirFS(filepath.Join(r.site.Dir, "parts"))
	if r.site.URL == "" {
		r.site = enginetest.Embedded(r.T)
		r.set("memory", r.settings["memory"])
	} else {
		r.site = enginetest.Postgres(r.T)
		r.set("warehouse", fmt.Sprintf("%q", r.site.URL))
	}
	r.must(os.CopyFS(filepath.Join(r.site.Dir, "parts"), parts))
	for tries := 0; ; tries++ {
		err := r.adversary.(*saboteur).restore(folder)
		if err == nil || tries > 0 && strings.Contains(err.Error(), "the project has data") {
			break
		} else if r.note("  fails: %v", err); !r.explains(err.Error()) {
			r.Fatalf("the restore fails for no reason: %v", err)
		}
	}
	r.open()
}

// restore is harmed as a start is.
func (s *saboteur) restore(from *backup.Folder) error {
	life, end := context.WithCancel(context.Background())
	defer end()
	s.setStarting(true)
	defer s.setStarting(false)
	_, err := app.Restore(control.WithInterposer(life, s.interposer(life, end)), s.site.Dir, from)
	return err
}
