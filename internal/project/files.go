package project

// Files is a source whose records come in files.
type Files struct {
	Path    Text // a pattern, from the project's folder; without one, files are named to the command
	IfEmpty IfEmpty
	Reading
}

// IfEmpty says what a load does that finds no file, or one without records.
type IfEmpty string

// The choices.
const (
	EmptyIsOK  IfEmpty = "ok"
	EmptyFails IfEmpty = "fail"
)

// Reading has the settings for what a file does not tell by itself. The zero value leaves all to the file.
type Reading struct {
	Delimiter rune
	Decimal   rune // '.' or ','
	Encoding  string
	Sheet     string
}
