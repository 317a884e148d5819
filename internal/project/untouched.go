package project

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
)

// IsUntouched reports whether reading the project again would meet the very same text. That is far cheaper than
// reading it, and every status asks.
func (p *Project) IsUntouched() bool {
	r := newReader(&Project{Dir: p.Dir})
	r.readDotenv()
	files := append(r.expand(p.includes), FileName)
	if len(r.mistakes) > 0 || len(files) != len(p.contents) || !maps.Equal(r.project.dotenv, p.dotenv) {
		return false
	}
	for _, file := range files {
		content, err := os.ReadFile(filepath.Join(p.Dir, file))
		if was, known := p.contents[file]; err != nil || !known || !bytes.Equal(content, was) {
			return false
		}
	}
	return true
}
