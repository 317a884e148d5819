package feed

import (
	"encoding/binary"
	"os"
	"slices"
	"sort"

	"github.com/pierrec/lz4/v4"

	"freshet/internal/problem"
)

// spool is the records of a stretch, as JSON, each after its length. One of length 0 is the gap that an erased version
// has left. All but the last few are in a file without a name, in compressed blocks.
type spool struct {
	stretch stretch
	shape   string // the columns and the zone in which the records are written, and for whom
	checked int64  // the activation up to which nothing has been erased from it
	count   int64
	size    int64 // of all records

	dir     string
	file    *os.File
	blocks  []block
	tail    []byte
	scratch []byte
}

// block says how many records, and how many bytes of the file, there are up to its end.
type block struct {
	records, bytes int64
	unpacked       int // its own size
}

const blockSize = 128 << 10

func (s *spool) add(record []byte) (err error) {
	s.tail = append(binary.AppendUvarint(s.tail, uint64(len(record))), record...)
	if s.count, s.size = s.count+1, s.size+int64(len(record)); len(s.tail) < blockSize {
		return nil
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "spool-"); err == nil {
			err = os.Remove(s.file.Name())
		}
	}
	var packed int
	if s.scratch = sized(s.scratch, lz4.CompressBlockBound(len(s.tail))); err == nil {
		packed, err = lz4.CompressBlock(s.tail, s.scratch, nil)
	}
	if err == nil {
		_, err = s.file.Write(s.scratch[:packed])
	}
	if problem.IsNoRoom(err) {
		return problem.New(problem.Unavailable, "the disk with the data folder has no room for the feed's next pages; free some space and try again")
	}
	s.blocks, s.tail = append(s.blocks, block{s.count, s.before(len(s.blocks)).bytes + int64(packed), len(s.tail)}), s.tail[:0]
	return err
}

func sized(buffer []byte, size int) []byte { return slices.Grow(buffer[:0], size)[:size] }

// before is where a block starts. The tail counts as the last one.
func (s *spool) before(i int) block {
	if i == 0 {
		return block{}
	}
	return s.blocks[i-1]
}

// read visits the records after an offset for as long as visit takes them, and gives the offset after the last taken.
func (s *spool) read(offset int64, visit func(record []byte) (taken bool)) (_ int64, err error) {
	var unpacked []byte
	for i := sort.Search(len(s.blocks), func(i int) bool { return s.blocks[i].records > offset }); i <= len(s.blocks); i++ {
		start, records := s.before(i), s.tail
		if i < len(s.blocks) {
			s.scratch, unpacked = sized(s.scratch, int(s.blocks[i].bytes-start.bytes)), sized(unpacked, s.blocks[i].unpacked)
			if _, err = s.file.ReadAt(s.scratch, start.bytes); err == nil {
				_, err = lz4.UncompressBlock(s.scratch, unpacked)
			}
			if records = unpacked; err != nil {
				return 0, err
			}
		}
		for at := start.records; len(records) > 0; at++ {
			length, head := binary.Uvarint(records)
			end := head + int(length)
			if at == offset {
				if !visit(records[head:end]) {
					return offset, nil
				}
				offset++
			}
			records = records[end:]
		}
	}
	return offset, nil
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it has to last
	}
}
