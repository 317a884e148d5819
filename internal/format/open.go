package format

import (
	"archive/zip"
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"freshet/internal/problem"
)

// contents is what a file holds: a table, JSON, or nothing at all.
type contents struct {
	table *table
	json  func(ctx context.Context, yield func(textBlock) error) error
}

// stream is a file's bytes, or what they unpack to. It can be read any number of times.
type stream struct {
	name  string
	whole *io.SectionReader // nil if it is packed
	// open also gives a function that tells how many of the file's bytes are done.
	open func() (io.ReadCloser, func() int64, error)
}

const (
	mostLayers = 3 // of compression, since a file can be made to unpack to itself
	zstdWindow = 128 << 20
)

var bzip2Start = regexp.MustCompile(`^BZh[1-9](1AY&SY|\x17rE8P)`)

// open tells the format by the first bytes.
func (in *input) open() (contents, error) {
	s := in.plain(in.Name, in.Content)
	for range mostLayers + 1 {
		start, err := s.start()
		is := func(signature string) bool { return bytes.HasPrefix(start, []byte(signature)) }
		switch {
		case err != nil:
		case is("\x1f\x8b"):
			s = in.unpacked(s, func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) })
		case is("\x28\xb5\x2f\xfd"), is("\x50\x2a\x4d\x18"):
			s = in.unpacked(s, NewZstdReader)
		case bzip2Start.Match(start):
			s = in.unpacked(s, func(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(bzip2.NewReader(r)), nil })
		case is("PK\x03\x04"), is("PK\x05\x06"):
			var archive *zip.Reader
			if archive, err = in.openZip(s); err == nil && isWorkbook(archive) {
				return in.openWorkbook(archive)
			} else if err == nil {
				s, err = in.onlyFile(archive)
			}
		case is("PAR1\x15"), is("PAR1") && strings.HasSuffix(strings.ToLower(s.name), ".parquet"):
			return in.openParquet(s)
		case is("ARROW1\x00\x00"), is("\xff\xff\xff\xff"):
			return in.openArrow(s, is("ARROW1"))
		case is("\xd0\xcf\x11\xe0"):
			err = problem.New(problem.Unsupported,
				"this is a binary Excel workbook (.xls), or one with a password; save it as .xlsx or CSV, without a password")
		default:
			return in.openText(s)
		}
		if err != nil {
			return contents{}, err
		}
	}
	return contents{}, problem.New(problem.Unsupported, "the file is compressed more than %d times over; unpack it", mostLayers)
}

// NewZstdReader unpacks zstd in bounded memory.
func NewZstdReader(packed io.Reader) (io.ReadCloser, error) {
	reader, err := zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(zstdWindow))
	if err != nil {
		return nil, err
	}
	return reader.IOReadCloser(), nil
}

// plain makes a stream of bytes that are at hand: the file's own, or all that it unpacks to.
func (in *input) plain(name string, whole *io.SectionReader) stream {
	return stream{name, whole, func() (io.ReadCloser, func() int64, error) {
		section := io.NewSectionReader(whole, 0, whole.Size())
		done := func() int64 {
			offset, _ := section.Seek(0, io.SeekCurrent)
			return offset
		}
		return io.NopCloser(bufio.NewReaderSize(section, int(min(whole.Size(), 64<<10)))), done, nil
	}}
}

// share gives the part of the file's size that corresponds to a part of something else.
func (in *input) share(part, whole int64) int64 {
	return min(int64(float64(in.Content.Size())*float64(part)/float64(max(whole, 1))), in.Content.Size())
}

func (in *input) unpacked(packed stream, unpack func(io.Reader) (io.ReadCloser, error)) stream {
	return stream{name: strings.TrimSuffix(packed.name, path.Ext(packed.name)), open: func() (io.ReadCloser, func() int64, error) {
		outer, done, err := packed.open()
		if err != nil {
			return nil, nil, err
		}
		inner, err := unpack(outer)
		if err != nil {
			return nil, nil, errors.Join(damaged(err), outer.Close())
		}
		return &unpacking{in: in, from: inner, closers: []io.Closer{inner, outer}}, done, nil
	}}
}

// unpacking words a decompressor's errors, and holds a pushed body to its limit.
type unpacking struct {
	in      *input
	from    io.Reader
	closers []io.Closer
	size    int64
}

func (u *unpacking) Read(to []byte) (int, error) {
	n, err := u.from.Read(to)
	if u.size += int64(n); u.in.caller == pushRoute && u.size > u.in.limits.Body {
		return 0, u.in.unpacksTooLarge("the body", u.in.limits.Body)
	} else if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is not the end
		err = damaged(err)
	}
	return n, err
}

func (u *unpacking) Close() error {
	for _, closer := range u.closers {
		_ = closer.Close() // reading has reported whatever is wrong
	}
	return nil
}

func (in *input) unpacksTooLarge(what string, most int64) error {
	return problem.New(problem.TooLarge, "%s unpacks to more than %s; split it, or raise limits.body", what, humanize.IBytes(uint64(most)))
}

// damaged words what a library says about bytes that it cannot read.
func damaged(err error) error {
	_, ofDisk := errors.AsType[*fs.PathError](err)
	switch {
	case err == nil || ofDisk || errors.Is(err, context.Canceled) || problem.KindOf(err) != problem.Internal:
		return err
	case errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF):
		return problem.New(problem.Invalid, "the file is cut short; copy or export it again")
	default:
		return problem.New(problem.Invalid, "the file is damaged or cut short (%w); copy or export it again", err)
	}
}

func (s stream) start() ([]byte, error) {
	reader, _, err := s.open()
	if err != nil {
		return nil, err
	}
	start, err := io.ReadAll(io.LimitReader(reader, 16))
	return start, errors.Join(err, reader.Close())
}

// atHand is for the formats that are read from their end. Packed, they go into memory: a copy on disk would hold the
// values that masks are for.
func (in *input) atHand(s stream) (*io.SectionReader, error) {
	if s.whole != nil {
		return s.whole, nil
	}
	reader, _, err := s.open()
	if err != nil {
		return nil, err
	}
	all, err := io.ReadAll(io.LimitReader(reader, in.limits.Body+1))
	if int64(len(all)) > in.limits.Body {
		err = problem.New(problem.TooLarge, "a compressed Parquet, xlsx or zip file can hold at most %s; unpack it, or raise limits.body",
			humanize.IBytes(uint64(in.limits.Body)))
	}
	return io.NewSectionReader(bytes.NewReader(all), 0, int64(len(all))), errors.Join(err, reader.Close())
}

func (in *input) openZip(s stream) (*zip.Reader, error) {
	whole, err := in.atHand(s)
	if err != nil {
		return nil, err
	}
	directory := &boundedAt{whole, mostZipDirectory}
	archive, err := zip.NewReader(directory, whole.Size())
	directory.left = math.MaxInt64
	return archive, damaged(err)
}

// mostZipDirectory bounds an archive's list of files, which takes several times its size in memory.
const mostZipDirectory = 4 << 20

type boundedAt struct {
	from io.ReaderAt
	left int64
}

func (b *boundedAt) ReadAt(to []byte, offset int64) (int, error) {
	if b.left == math.MaxInt64 {
		return b.from.ReadAt(to, offset)
	} else if b.left -= int64(len(to)); b.left < 0 {
		return 0, problem.New(problem.Unsupported, "the zip archive has tens of thousands of files; unpack it")
	}
	return b.from.ReadAt(to, offset)
}

func (in *input) onlyFile(archive *zip.Reader) (stream, error) {
	files := slices.DeleteFunc(slices.Clone(archive.File), func(f *zip.File) bool {
		return strings.HasSuffix(f.Name, "/") || strings.HasPrefix(f.Name, "__MACOSX/") || path.Base(f.Name) == ".DS_Store"
	})
	var names []string
	for _, f := range files {
		names = append(names, f.Name)
	}
	switch {
	case slices.Contains(names, "xl/workbook.bin") || slices.Contains(names, "mimetype"):
		return stream{}, problem.New(problem.Unsupported, "this kind of workbook (.xlsb, .ods) is not read; save it as .xlsx or CSV")
	case len(files) != 1:
		return stream{}, problem.New(problem.Unsupported, "a zip archive has to hold one file, and this has %d (%s); unpack it",
			len(files), listed(names))
	case files[0].Flags&1 != 0:
		return stream{}, problem.New(problem.Unsupported, "the zip archive has a password; unpack it")
	}
	return stream{name: names[0], open: func() (io.ReadCloser, func() int64, error) {
		reader, err := files[0].Open()
		counted := &unpacking{in: in, from: reader, closers: []io.Closer{reader}}
		return counted, func() int64 { return in.share(counted.size, int64(files[0].UncompressedSize64)) }, damaged(err)
	}}, nil
}
