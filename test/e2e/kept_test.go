package e2e

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/klauspost/compress/zstd"

	"freshet/internal/warehouse/enginetest"
)

// Each folder in testdata/kept has a data folder and its backup as one release wrote them, with what they hold. Every
// later release has to open the one and restore the other. Once a format has been released, its folder never changes.

var keep = flag.String("keep", "", "write the data of this release into the `folder` of this name in "+keptFolder)

// keptRows is the file expected.json.
type keptRows struct {
	keepsake
	Before, After map[string]string // the story's second half
}

func TestTheDataOfEveryFormatOpensAndRestores(t *testing.T) {
	t.Parallel()
	if *keep != "" {
		writeKept(t, filepath.Join(keptFolder, *keep))
	}
	all, err := filepath.Glob(keptFolder + "/*/expected.json")
	must(t, err)
	equal(t, "there is kept data", len(all) > 0, true)
	for _, path := range all {
		var want keptRows
		text, err := os.ReadFile(path)
		must(t, errors.Join(err, json.Unmarshal(text, &want)))
		check := func(p *project) {
			s := p.serve()
			same(p.t, withoutListings(everything(s)), want.Before)
			same(p.t, secondHalf(p, s, want.keepsake), want.After)
		}
		dir := filepath.Dir(path)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Run("open", func(t *testing.T) {
				p := storyProject(t, enginetest.Site{Dir: t.TempDir()})
				unpack(t, dir+"/data.tar.zst", p.dataFile(""))
				check(p)
			})
			enginetest.Each(t, func(t *testing.T, site enginetest.Site) {
				p := storyProject(t, site)
				unpack(t, dir+"/backup.tar.zst", filepath.Join(p.Dir, "backup"))
				p.run(0, "restore", "backup")
				check(p)
			})
		})
	}
}

// withoutListings keeps of the API's answers only what a later release may not add to.
func withoutListings(seen map[string]string) map[string]string {
	type entry struct {
		ID                                      any
		Name, Status, State, Reason             string          `json:",omitempty"`
		Records, Applied, Failed, Held, Invalid int64           `json:",omitempty"`
		Record                                  json.RawMessage `json:",omitempty"`
	}
	for name, text := range seen {
		if name[0] != '/' {
			continue
		} else if text[0] != '[' {
			text = "[" + text + "]"
		}
		var entries []entry
		if json.Unmarshal([]byte(text), &entries) == nil {
			lasting, _ := json.Marshal(entries) // it has just been JSON
			seen[name] = string(lasting)
		}
	}
	return seen
}

func writeKept(t *testing.T, dir string) {
	t.Helper()
	p := storyProject(t, enginetest.Site{Dir: t.TempDir()})
	s := p.serve()
	kept := keptRows{keepsake: firstHalf(p, s), Before: withoutListings(everything(s))}
	s.stop()
	must(t, os.MkdirAll(dir, 0o700))
	pack(t, p.backUp(), dir+"/backup.tar.zst")
	data := t.TempDir()
	must(t, errors.Join(copyFile(p.dataFile(""), data, "control.sqlite"), copyFile(p.dataFile(""), data, "warehouse.duckdb")))
	pack(t, data, dir+"/data.tar.zst")
	kept.After = secondHalf(p, p.serve(), kept.keepsake)
	text, err := json.MarshalIndent(kept, "", " ")
	must(t, errors.Join(err, os.WriteFile(dir+"/expected.json", append(text, '\n'), 0o600)))
}

func pack(t *testing.T, dir, path string) {
	t.Helper()
	var packed bytes.Buffer
	compressed, err := zstd.NewWriter(&packed, zstd.WithEncoderLevel(zstd.SpeedBestCompression))
	must(t, err)
	archive := tar.NewWriter(compressed)
	must(t, errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), compressed.Close()))
	must(t, os.WriteFile(path, packed.Bytes(), 0o600))
}

func unpack(t *testing.T, path, dir string) {
	t.Helper()
	packed, err := os.ReadFile(path)
	must(t, errors.Join(err, os.MkdirAll(dir, 0o700)))
	plain, err := zstd.DecodeTo(nil, packed)
	must(t, err)
	archive := tar.NewReader(bytes.NewReader(plain))
	for header, err := archive.Next(); !errors.Is(err, io.EOF); header, err = archive.Next() {
		must(t, err)
		content, err := io.ReadAll(archive)
		must(t, errors.Join(err, os.WriteFile(filepath.Join(dir, filepath.Base(header.Name)), content, 0o600)))
	}
}
