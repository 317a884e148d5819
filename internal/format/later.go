package format

import (
	"archive/zip"

	"freshet/internal/problem"
)

func isWorkbook(*zip.Reader) bool { return false }

func (in *input) openWorkbook(*zip.Reader) (contents, error) { return in.openParquet(stream{}) }

func (in *input) openArrow(s stream, _ bool) (contents, error) { return in.openParquet(s) }

func (in *input) openParquet(stream) (contents, error) {
	return contents{}, problem.New(problem.Unsupported, "Parquet, Arrow and xlsx are not read yet")
}
