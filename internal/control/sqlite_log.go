package control

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"

	"freshet/internal/problem"
)

// SQLite takes a damaged write-ahead log for one whose last write was torn, and drops every commit from the damage on
// without a word. But a killed process also leaves the log's index, which counts the frames that were committed. The
// layout of both is that of https://www.sqlite.org/walformat.html.

const (
	logHeader, frameHeader = 32, 24
	indexHeader            = 48 // which is there twice
)

// VerifySQLiteLog refuses a database whose log has lost commits. Nobody may have the database open: closing the index
// would end this process's locks on it.
func VerifySQLiteLog(path string) error {
	index, err := os.ReadFile(path + "-shm")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil || len(index) < 2*indexHeader+4 || !bytes.Equal(index[:indexHeader], index[indexHeader:2*indexHeader]) {
		return err // SQLite makes the index anew
	}
	committed, copied := binary.NativeEndian.Uint32(index[16:]), binary.NativeEndian.Uint32(index[2*indexHeader:])
	if committed <= copied {
		return nil
	}
	if whole, err := logHas(path+"-wal", committed, index[32:40]); err != nil || whole {
		return err
	}
	return problem.New(problem.Conflict, "%s-wal is damaged or missing, and held records that were acknowledged; put back a sound copy, "+
		"or restore a backup; to go on without its commits, remove %[1]s-shm", path)
}

// logHas reports whether a log starts with so many sound frames, or is a later one than that with this salt.
func logHas(path string, frames uint32, salt []byte) (bool, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer func() { _ = file.Close() }() // it was only read
	log, header := bufio.NewReader(file), make([]byte, logHeader)
	if _, err := io.ReadFull(log, header); err != nil {
		return false, unlessShort(err)
	}
	sum := logSum{order: binary.LittleEndian}
	if header[3]&1 == 1 {
		sum.order = binary.BigEndian
	}
	pageSize := binary.BigEndian.Uint32(header[8:])
	if sum.add(header[:24]); !sum.is(header[24:]) || pageSize < 512 || pageSize > 1<<16 {
		return false, nil
	} else if !bytes.Equal(header[16:24], salt) { // the index is never synced, so a loss of power can leave an old one
		return true, nil
	}
	for frame := make([]byte, frameHeader+pageSize); frames > 0; frames-- {
		if _, err := io.ReadFull(log, frame); err != nil {
			return false, unlessShort(err)
		}
		sum.add(frame[:8])
		if sum.add(frame[frameHeader:]); !sum.is(frame[16:]) || !bytes.Equal(frame[8:16], salt) {
			return false, nil
		}
	}
	return true, nil
}

func unlessShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return err
}

// logSum is the checksum that runs through a log.
type logSum struct {
	order binary.ByteOrder
	a, b  uint32
}

func (s *logSum) add(data []byte) {
	for ; len(data) >= 8; data = data[8:] {
		s.a += s.order.Uint32(data) + s.b
		s.b += s.order.Uint32(data[4:]) + s.a
	}
}

func (s *logSum) is(stored []byte) bool {
	return s.a == binary.BigEndian.Uint32(stored) && s.b == binary.BigEndian.Uint32(stored[4:])
}
