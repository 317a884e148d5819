package feed

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"

	"freshet/internal/problem"
	"freshet/internal/store"
)

// stretch is a part of a feed whose records never change, except that an erasure turns some into gaps.
type stretch struct {
	store.Range // of activations
	// First is true within a first read. The stretch is then the versions that these activations have opened, and that
	// were current after the activation Start.
	First bool
	Start int64
	// Cut is the store's last activation when the stretch was first read. Only later erasures leave gaps in it.
	Cut int64
}

// position is where an answer ends. It is all that a token says, and has none of the store's values.
type position struct {
	born       int64 // of the store
	subscriber int64 // its id
	serial     int64 // among the subscriber's tokens
	stretch
	offset  int64
	done    bool    // the stretch has no more
	more    bool    // as the answer said
	records int64   // in the answer
	left    int64   // about how many rows of the first read are still to come
	lacks   []int64 // the ids of the store's retired fields, which the subscriber has not been given
}

// inFirstRead reports whether rows of the first read may be still to come.
func (p *position) inFirstRead() bool { return p.First && (!p.done || p.UpTo < p.Start) }

// reached is the activation up to which no closed version is needed from here on.
func (p *position) reached() int64 {
	switch {
	case p.First:
		return p.Start
	case p.done:
		return p.UpTo
	default:
		return p.After
	}
}

func (p *position) parts() ([]*int64, []*bool) {
	return []*int64{&p.born, &p.subscriber, &p.serial, &p.After, &p.UpTo, &p.Start, &p.Cut, &p.offset, &p.records, &p.left},
		[]*bool{&p.First, &p.done, &p.more}
}

const signatureSize = 12

func (s *Service) sign(content []byte) []byte {
	mac := hmac.New(sha256.New, s.db.Secret)
	mac.Write([]byte("feed token 1 "))
	mac.Write(content)
	return mac.Sum(nil)[:signatureSize]
}

// token is empty for no position. It starts with a letter, so that no command takes it for a flag.
func (s *Service) token(p *position) string {
	if p == nil {
		return ""
	}
	numbers, flags := p.parts()
	content := []byte{0}
	for i, flag := range flags {
		if *flag {
			content[0] |= 1 << i
		}
	}
	for _, number := range numbers {
		content = binary.AppendVarint(content, *number)
	}
	for _, field := range p.lacks {
		content = binary.AppendVarint(content, field)
	}
	return base64.RawURLEncoding.EncodeToString(append(content, s.sign(content)...))
}

const startOver = "empty the subscriber's copy, and read without a token to start over"

func (s *Service) parse(token string) (*position, error) {
	if token == "" {
		return nil, nil
	}
	signed, err := base64.RawURLEncoding.Strict().DecodeString(token)
	size := len(signed) - signatureSize
	if err != nil || size < 1 || !hmac.Equal(signed[size:], s.sign(signed[:size])) {
		return nil, problem.New(problem.Invalid, "the token is damaged, or is not from this project; send the last one as it was given, or %s", startOver)
	}
	p, rest := &position{}, signed[1:size]
	next := func() int64 {
		number, length := binary.Varint(rest)
		rest = rest[length:]
		return number
	}
	numbers, flags := p.parts()
	for i, flag := range flags {
		*flag = signed[0]&(1<<i) != 0
	}
	for _, number := range numbers {
		*number = next()
	}
	for len(rest) > 0 {
		p.lacks = append(p.lacks, next())
	}
	return p, nil
}
