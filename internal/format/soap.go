package format

import (
	"errors"
	"fmt"
	"regexp"
	"unicode/utf8"

	"freshet/internal/problem"
)

// EnvelopeNamespace is that of SOAP 1.1.
const EnvelopeNamespace = "http://schemas.xmlsoap.org/soap/envelope/"

// envelopeDepth is the elements around a record.
const envelopeDepth = 4

// The refusals for which SOAP has fault codes of their own.
var (
	ErrSOAPVersion    = errors.New("the envelope is not one of SOAP 1.1; give it the namespace " + EnvelopeNamespace)
	ErrMustUnderstand = errors.New("is marked mustUnderstand, and no header is; leave it out, and authenticate by HTTP")
)

// Operation is the element in a SOAP body. Each SAP system makes up its own name for it, so any is taken.
type Operation struct{ Name, Namespace string }

var operationName = regexp.MustCompile(`^[\pL_][\pL\pN_.-]*$`) // a bound in it would cost each start 10 MB

const longestOperation = 250

// soapReader reads Envelope, Body, an operation, DATA, and an item for each record.
type soapReader struct {
	*xmlReader
	items     *itemReader
	operation Operation
	hasData   bool
}

// DecodeSOAP is DecodeJSON for a SOAP 1.1 message. The charset is that of its Content-Type, or empty.
func (l *Layout) DecodeSOAP(body []byte, charset string) (Decoded, Operation, error) {
	text, err := xmlAsUTF8(body, charset)
	if err != nil {
		return Decoded{}, Operation{}, err
	} else if !utf8.Valid(text) {
		return Decoded{}, Operation{}, notUTF8(text, textStart, "send it as UTF-8, or name its charset")
	}
	s := &soapReader{xmlReader: newXMLReader(text, l.limits)}
	defer s.input.Restore()
	s.items = l.newItemReader(s.xmlReader, len(text))
	defer s.items.release()
	if err = s.each(nil, s.envelope); err == nil && !s.hasData {
		err = problem.New(problem.Invalid, "the message has no DATA; send Envelope, Body, the operation, DATA, and an item for each record")
	}
	if err != nil {
		return Decoded{}, Operation{}, fmt.Errorf("line %d: %w", textStart.after(text[:min(s.input.Offset(), len(text))]).line, err)
	}
	decoded := s.items.finish()
	decoded.end(false)
	return decoded.Decoded, s.operation, nil
}

func (s *soapReader) envelope(envelope *element) error {
	if !envelope.is("Envelope") {
		return problem.New(problem.Invalid, "the body has %s where a SOAP Envelope has to be", envelope)
	} else if namespaceOf(envelope) != EnvelopeNamespace {
		return problem.New(problem.Invalid, "%w", ErrSOAPVersion)
	}
	return s.each(envelope, func(part *element) error {
		switch {
		case part.is("Header"):
			return s.each(part, s.header)
		case part.is("Body"):
			return s.each(part, func(e *element) error { return s.readOperation(e, namespaceOf(e, part, envelope)) })
		default:
			return problem.New(problem.Invalid, "the envelope has %s; it can have only Header and Body", part)
		}
	})
}

func (s *soapReader) header(e *element) error {
	if e.has("mustUnderstand") {
		return problem.New(problem.Invalid, "the header %s %w", e, ErrMustUnderstand)
	}
	return s.skip(e)
}

func (s *soapReader) readOperation(operation *element, namespace string) error {
	if s.operation.Name != "" {
		return problem.New(problem.Invalid, "%s is a second operation; send one, with all records in its DATA", operation)
	} else if s.operation = (Operation{string(localName(operation.name)), namespace}); len(s.operation.Name) > longestOperation ||
		!operationName.MatchString(s.operation.Name) {
		return malformed("%s is not a name", operation)
	}
	return s.each(operation, func(part *element) error {
		if part.is("DATASOURCE") { // the URL says which source it is
			return s.skip(part)
		} else if !part.is("DATA") {
			return problem.New(problem.Invalid, "%s has %s; it can have only DATASOURCE, and DATA with an item for each record", operation, part)
		}
		s.hasData = true
		return s.each(part, s.items.read)
	})
}
