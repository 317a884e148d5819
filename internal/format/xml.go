package format

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"io"
	"regexp"

	"github.com/tdewolff/parse/v2"
	lexer "github.com/tdewolff/parse/v2/xml"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"freshet/internal/problem"
	"freshet/internal/project"
)

// xmlReader walks a document's elements. Its lexer is more than ten times as fast as encoding/xml, and leaves the
// checks to it. No error quotes a value, which may be masked.
type xmlReader struct {
	input  *parse.Input
	tokens *lexer.Lexer
	limits project.Limits
	depth  int
	text   []byte // that came before the last tag
}

// element is a start tag.
type element struct {
	name       []byte // with its prefix
	attributes []attribute
	isEmpty    bool // it has no end tag
}

type attribute struct{ name, value []byte }

func localName(name []byte) []byte { return name[bytes.IndexByte(name, ':')+1:] }

func (e *element) is(name string) bool { return bytes.EqualFold(localName(e.name), []byte(name)) }

func (e *element) String() string { return "<" + printable(problem.Excerpt(string(e.name))) + ">" }

// has reports whether a boolean attribute is true.
func (e *element) has(name string) bool {
	for _, a := range e.attributes {
		if string(localName(a.name)) == name && (string(a.value) == "true" || string(a.value) == "1") {
			return true
		}
	}
	return false
}

// namespaceOf takes an element and those around it, from the inside out.
func namespaceOf(elements ...*element) string {
	declaration := "xmlns"
	if prefix, _, found := bytes.Cut(elements[0].name, []byte(":")); found {
		declaration += ":" + string(prefix)
	}
	for _, e := range elements {
		for _, a := range e.attributes {
			if string(a.name) == declaration {
				value, _ := appendUnescaped(nil, a.value) // what cannot be read is no namespace
				return string(value)
			}
		}
	}
	return ""
}

var declaredEncoding = regexp.MustCompile(`^\s*<\?xml[^>]*\sencoding\s*=\s*["']([\w.:-]+)`)

// xmlAsUTF8 goes by the byte-order mark, or else the charset, or else the declaration.
func xmlAsUTF8(body []byte, charset string) ([]byte, error) {
	if text, marked := bytes.CutPrefix(body, []byte("\ufeff")); marked {
		return text, nil
	} else if bytes.HasPrefix(body, []byte("\xff\xfe")) || bytes.HasPrefix(body, []byte("\xfe\xff")) {
		charset = "utf-16"
	} else if match := declaredEncoding.FindSubmatch(body[:min(len(body), 200)]); match != nil {
		charset = cmp.Or(charset, string(match[1]))
	}
	encoding, err := htmlindex.Get(cmp.Or(charset, "utf-8"))
	if err != nil {
		return nil, problem.New(problem.Unsupported, "the encoding %q is not known; send UTF-8", problem.Excerpt(charset))
	} else if encoding == unicode.UTF8 {
		return body, nil
	}
	// A decoder puts U+FFFD in place of what it cannot read.
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.NewDecoder()), body)
	if err != nil || bytes.Contains(text, []byte("\ufffd")) {
		return nil, problem.New(problem.Invalid, "the body is not %s, as it says it is; send UTF-8", charset)
	}
	return text, nil
}

func newXMLReader(text []byte, limits project.Limits) *xmlReader {
	input := parse.NewInputBytes(text)
	return &xmlReader{input: input, tokens: lexer.NewLexer(input), limits: limits}
}

func malformed(format string, args ...any) error {
	return problem.New(problem.Invalid, "the body is not well-formed XML: "+format, args...)
}

// next reads up to the next element inside one, or inside the document if that is nil. At its end it reports false.
func (x *xmlReader) next(inside, found *element) (_ bool, err error) {
	if x.text = x.text[:0]; inside != nil && inside.isEmpty {
		return false, nil
	}
	for err == nil {
		switch kind, token := x.tokens.Next(); kind {
		case lexer.TextToken:
			x.text, err = appendUnescaped(x.text, x.tokens.Text())
		case lexer.CDATAToken:
			x.text = append(x.text, bytes.ReplaceAll(x.tokens.Text(), []byte("\r\n"), []byte("\n"))...)
		case lexer.StartTagToken:
			return true, x.startTag(found)
		case lexer.StartTagPIToken:
			err = x.startTag(&element{})
		case lexer.EndTagToken:
			switch {
			case token[len(token)-1] != '>':
				return false, x.endedEarly()
			case inside == nil:
				return false, malformed("an end tag has no start")
			case !bytes.Equal(x.tokens.Text(), inside.name):
				return false, malformed("%s ends with another tag", inside)
			}
			return false, nil
		case lexer.DOCTYPEToken:
			err = problem.New(problem.Invalid, "the body has a DOCTYPE, which SOAP forbids; entities are not expanded, so remove it")
		case lexer.ErrorToken:
			if inside == nil && x.tokens.Err() == io.EOF { //nolint:errorlint // it is never wrapped
				return false, nil
			}
			err = x.endedEarly()
		}
	}
	return false, err
}

func (x *xmlReader) endedEarly() error {
	if x.tokens.Err() != io.EOF { //nolint:errorlint // it is never wrapped
		return malformed("it has a NUL character; UTF-16 needs a byte-order mark")
	}
	return problem.New(problem.Invalid, "the body ends before its XML is complete")
}

const bareLess = "a < starts no tag; in a value, write it as &lt;"

func (x *xmlReader) startTag(e *element) error {
	if *e = (element{name: x.tokens.Text()}); len(e.name) == 0 || e.name[0] < 'A' || bytes.IndexByte(e.name, '<') >= 0 {
		return malformed(bareLess)
	}
	for {
		switch kind, _ := x.tokens.Next(); kind {
		case lexer.AttributeToken:
			value := x.tokens.AttrVal()
			if len(value) < len(`""`) || value[0] != '"' && value[0] != '\'' {
				if x.input.Err() != nil {
					return x.endedEarly()
				}
				return malformed(bareLess + ", and put an attribute's value in quotes")
			} else if len(e.attributes) >= x.limits.Fields+100 {
				return tooManyFields(x.limits)
			}
			e.attributes = append(e.attributes, attribute{x.tokens.Text(), value[1 : len(value)-1]})
		case lexer.ErrorToken:
			return x.endedEarly()
		default:
			e.isEmpty = kind == lexer.StartTagCloseVoidToken
			return nil
		}
	}
}

// each visits the children of an element that has no text of its own. visit reads each to its end.
func (x *xmlReader) each(parent *element, visit func(*element) error) error {
	for child := new(element); ; {
		more, err := x.next(parent, child)
		if err == nil && len(bytes.TrimSpace(x.text)) > 0 {
			err = strayText(parent)
		} else if err == nil && more {
			err = visit(child)
		}
		if err != nil || !more {
			return err
		}
	}
}

func strayText(parent *element) error {
	if parent == nil {
		return problem.New(problem.Invalid, "the body has text outside its envelope; send a SOAP message, or push JSON to …/records")
	}
	return problem.New(problem.Invalid, "%s has text where only elements can be; in a value, write < as &lt;", parent)
}

// skip reads to the end of an element.
func (x *xmlReader) skip(e *element) error {
	defer func() { x.depth-- }()
	if x.depth++; x.depth > x.limits.Nesting+envelopeDepth {
		return tooDeep(x.limits)
	}
	for child := new(element); ; {
		more, err := x.next(e, child)
		if err == nil && more {
			err = x.skip(child)
		}
		if err != nil || !more {
			return err
		}
	}
}

var surrogateReference = regexp.MustCompile(`&#(x0*[dD][89a-fA-F]\w\w|0*5(529[6-9]|5[3-9]\d\d|6\d\d\d|7[0-2]\d\d|73[0-3]\d|734[0-3]));`)

// appendUnescaped resolves references and line ends. It knows only the five entities that XML has of itself.
func appendUnescaped(to, text []byte) ([]byte, error) {
	if bytes.IndexByte(text, '&') < 0 {
		if bytes.IndexByte(text, '\r') >= 0 {
			text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
		}
		return append(to, text...), nil
	}
	token, _ := xml.NewDecoder(bytes.NewReader(text)).RawToken() // its error would quote the text
	plain, ok := token.(xml.CharData)
	if !ok || bytes.Contains(plain, []byte("\ufffd")) && surrogateReference.Match(text) {
		return to, malformed("an & starts no known entity, or stands for a character that XML forbids; write a plain & as &amp;")
	}
	return append(to, plain...), nil
}
