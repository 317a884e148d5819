package api

import (
	"os"

	"freshet/internal/export"
)

// spooling lends out a nameless file in the data folder.
func (s *server) spooling(use func(*os.File) error) error {
	file, err := export.NewSpool(s.SpoolDir)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // nothing in it has to last
	return export.ExplainSpool(use(file))
}
