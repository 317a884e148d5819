package format

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	flatbuffers "github.com/google/flatbuffers/go"
)

// Arrow's reader allocates for the counts in a file's metadata without asking whether they can be true, and Go does not
// survive a failed allocation. So one damaged byte could end the server, unless the counts are vetted first. Like the
// reader, the code here panics at what is out of range.

// The places of the values in Arrow's Message.fbs, Schema.fbs and File.fbs.
const (
	messageKind, messageHeader, messageBodySize, messageMetadata = 6, 8, 10, 12
	schemaFields, schemaMetadata                                 = 6, 8
	fieldChildren, fieldMetadata                                 = 14, 16
	dictionaryBatch, batchBufferCounts                           = 6, 12
	footerSchema, footerDictionaries, footerBatches              = 6, 8, 10

	schemaMessage, dictionaryMessage, batchMessage = 1, 2, 3
)

const mostArrowMetadata = 16 << 20

var errArrowMetadata = errors.New("its description of the data is impossible")

// metadata is a table of a flatbuffer.
type metadata struct {
	flatbuffers.Table
	left *int // entries that the buffer can still have
}

func metadataOf(buffer []byte) metadata {
	return metadata{flatbuffers.Table{Bytes: buffer, Pos: flatbuffers.GetUOffsetT(buffer)}, new(len(buffer))}
}

func (m metadata) at(position flatbuffers.UOffsetT) metadata {
	m.Pos = m.Indirect(position)
	return m
}

func (m metadata) table(place flatbuffers.VOffsetT) metadata {
	offset := flatbuffers.UOffsetT(m.Offset(place))
	if offset == 0 {
		panic(errArrowMetadata)
	}
	return m.at(m.Pos + offset)
}

// entries gives the positions of a vector's entries.
func (m metadata) entries(place flatbuffers.VOffsetT, size int) (positions []flatbuffers.UOffsetT) {
	if offset := flatbuffers.UOffsetT(m.Offset(place)); offset != 0 {
		if *m.left -= m.VectorLen(offset) * size; *m.left < 0 {
			panic(errArrowMetadata)
		}
		for i := range m.VectorLen(offset) {
			positions = append(positions, m.Vector(offset)+flatbuffers.UOffsetT(i*size))
		}
	}
	return positions
}

func (m metadata) vetFields(fields, own flatbuffers.VOffsetT, depth int) {
	const deepest = 1000
	m.entries(own, 4)
	for _, field := range m.entries(fields, 4) {
		if depth == deepest {
			panic(errArrowMetadata)
		}
		m.at(field).vetFields(fieldChildren, fieldMetadata, depth+1)
	}
}

func (m metadata) vetBatch() {
	for _, count := range m.entries(batchBufferCounts, 8) {
		if m.GetUint64(count) > uint64(len(m.Bytes)) {
			panic(errArrowMetadata)
		}
	}
}

// vetMessage reads a message up to its body. A stream marks its end, so reaching the reader's is an error.
func vetMessage(from io.Reader) (head []byte, bodySize int64, err error) {
	const continuation = 1<<32 - 1
	var read bytes.Buffer
	size := uint32(continuation)
	for size == continuation && read.Len() < 8 && err == nil {
		err = binary.Read(io.TeeReader(from, &read), binary.LittleEndian, &size)
	}
	if err != nil || size == 0 {
		return read.Bytes(), 0, damaged(err)
	} else if size > mostArrowMetadata {
		return nil, 0, errArrowMetadata
	}
	prefix := read.Len()
	if _, err := io.CopyN(&read, from, int64(size)); err != nil {
		return nil, 0, damaged(err)
	}
	m := metadataOf(read.Bytes()[prefix:])
	m.entries(messageMetadata, 4)
	switch m.GetByteSlot(messageKind, 0) {
	case schemaMessage:
		m.table(messageHeader).vetFields(schemaFields, schemaMetadata, 0)
	case dictionaryMessage:
		m.table(messageHeader).table(dictionaryBatch).vetBatch()
	case batchMessage:
		m.table(messageHeader).vetBatch()
	default:
		return nil, 0, errArrowMetadata
	}
	return read.Bytes(), m.GetInt64Slot(messageBodySize, 0), nil
}

// vettedStream hands on an Arrow stream a message at a time.
type vettedStream struct {
	head []byte
	body io.LimitedReader
}

func (v *vettedStream) Read(to []byte) (n int, err error) {
	if len(v.head) == 0 && v.body.N <= 0 {
		if v.head, v.body.N, err = vetMessage(v.body.R); err != nil {
			return 0, err
		}
	}
	if n = copy(to, v.head); n > 0 {
		v.head = v.head[n:]
		return n, nil
	}
	if n, err = v.body.Read(to); n > 0 {
		return n, nil // an error comes again
	}
	return 0, damaged(err)
}

func vetArrowFile(whole *io.SectionReader) error {
	const blockEntry = 24
	end := make([]byte, len("sizeARROW1"))
	_, err := whole.ReadAt(end, whole.Size()-int64(len(end)))
	size := int64(binary.LittleEndian.Uint32(end))
	if err != nil || string(end[4:]) != "ARROW1" || size > min(mostArrowMetadata, whole.Size()-int64(len(end))) {
		return io.ErrUnexpectedEOF
	}
	buffer := make([]byte, size)
	if _, err := whole.ReadAt(buffer, whole.Size()-int64(len(end))-size); err != nil {
		return err
	}
	footer := metadataOf(buffer)
	footer.table(footerSchema).vetFields(schemaFields, schemaMetadata, 0)
	for _, block := range append(footer.entries(footerDictionaries, blockEntry), footer.entries(footerBatches, blockEntry)...) {
		if _, _, err := vetMessage(io.NewSectionReader(whole, footer.GetInt64(block), whole.Size())); err != nil {
			return err
		}
	}
	return nil
}
