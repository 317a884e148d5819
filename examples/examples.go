// Package examples has the projects that the commands init and demo write.
package examples

import (
	"embed"
	"io/fs"
	"os"
)

// Smallest is one source, one transfer and one store.
//
//go:embed smallest/freshet.yaml
var Smallest []byte

//go:embed travel-agency/freshet.yaml travel-agency/inbox/agencies.csv
var folders embed.FS

// WriteTravelAgency writes the demo's project, with an evening's file, into an empty folder.
func WriteTravelAgency(dir string) error {
	folder, err := fs.Sub(folders, "travel-agency")
	if err != nil {
		return err
	}
	return os.CopyFS(dir, folder)
}
