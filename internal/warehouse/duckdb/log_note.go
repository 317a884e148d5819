package duckdb

import (
	"encoding/binary"
	"log/slog"
	"os"
)

// logNote is a file with the length that the write-ahead log had at the last commit. DuckDB takes a log that is missing
// or cut short for one that ended there. The transfers then take their records again, but what operators did is gone,
// and they have to be told. The note is never synced, so it is ground for a message and no more.
type logNote struct{ file *os.File } // which is nil if there is none

func openLogNote(path string) logNote {
	if path == "" {
		return logNote{}
	}
	file, _ := os.OpenFile(path+".note", os.O_RDWR|os.O_CREATE, 0o600) // DuckDB meets whatever is wrong with the folder
	var noted [8]byte
	_, _ = file.ReadAt(noted[:], 0) // a new one says 0
	if _, err := os.Stat(path); err == nil && uint64(logSize(path)) < binary.LittleEndian.Uint64(noted[:]) {
		slog.Error("the warehouse's log is missing or cut short; its records are transferred again, "+
			"but repeat the latest edits, discards, deletes, undos and erasures, or restore a backup", "file", path+".wal")
	}
	note := logNote{file}
	note.set(0)
	return note
}

func (n logNote) set(length int64) {
	_, _ = n.file.WriteAt(binary.LittleEndian.AppendUint64(nil, uint64(length)), 0) // it only costs the message
}

func (n logNote) close() {
	n.set(0) // DuckDB may make a checkpoint as it closes
	_ = n.file.Close()
}

func logSize(path string) int64 {
	if path == "" {
		return 0
	}
	info, err := os.Stat(path + ".wal")
	if err != nil {
		return 0 // a checkpoint removes it
	}
	return info.Size()
}
