package staging

import (
	"bytes"
	"encoding/binary"
	"errors"
	"sync"

	"github.com/zeebo/xxh3"

	"freshet/internal/record"
)

// SQLite has no checksums, and Arrow's reader trusts its input. So a checksum follows each package's Arrow stream.
const checksumSize = 8

var encodingBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// withEncoded lends out the batch's bytes.
func withEncoded(batch record.Batch, use func(data []byte) error) error {
	data := encodingBuffers.Get().(*bytes.Buffer)
	defer encodingBuffers.Put(data)
	data.Reset()
	if err := batch.Encode(data); err != nil {
		return err
	}
	data.Write(binary.LittleEndian.AppendUint64(data.AvailableBuffer(), xxh3.Hash(data.Bytes())))
	return use(data.Bytes())
}

func decoded(data []byte, columns []record.Column) (record.Batch, error) {
	size := len(data) - checksumSize
	if size < 0 || binary.LittleEndian.Uint64(data[size:]) != xxh3.Hash(data[:size]) {
		return record.Batch{}, errors.New("its checksum is wrong")
	}
	return record.DecodeBatch(data, columns)
}
