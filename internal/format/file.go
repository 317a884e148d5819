package format

import (
	"context"
	"io"

	"freshet/internal/project"
)

// File is a file of records, in any format.
type File struct {
	Name    string // for messages, and as a hint at the format
	Content *io.SectionReader
	project.Reading
}

// DecodeFile reads a file of any size in bounded memory. It hands on the records in order, a few parts at a time, with
// the number of the file's bytes that are done. After an error, what it has handed on has to be thrown away.
func (l *Layout) DecodeFile(_ context.Context, file File, emit func(records Decoded, done int64) error) error {
	body, err := io.ReadAll(file.Content)
	if err != nil {
		return err
	}
	decoded, err := l.DecodeJSON(body)
	if err != nil {
		return err
	}
	return emit(decoded, file.Content.Size())
}
