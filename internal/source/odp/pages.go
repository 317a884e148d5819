package odp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/go-faster/jx"

	"freshet/internal/problem"
	"freshet/internal/project"
)

func (s *service) firstRead(pull *project.Pull, m *Metadata) *url.URL {
	selected := pull.ODP.Properties()
	for _, name := range []string{changeMode, counter} {
		if selected != nil && m.has(pull.Table.Value, name) && !slices.Contains(selected, name) {
			selected = append(selected, name)
		}
	}
	return s.at(pull.Table.Value, "$format", "json", "$filter", pull.ODP.Filter, "$select", strings.Join(selected, ","))
}

// changesAfter names no selection, since the subscription has it.
func (s *service) changesAfter(set, token string) *url.URL {
	return s.at(set, "$format", "json", "!deltatoken", "'"+token+"'")
}

func preference(pull *project.Pull, tracked bool) string {
	size := fmt.Sprint("odata.maxpagesize=", pull.ODP.PageSize)
	if tracked {
		return "odata.track-changes, " + size
	}
	return size
}

// ending is how far the reading of a collection has come.
type ending struct {
	pages int
	token string // empty if the last page has none
}

var (
	// A token is a parameter of a link, or the key in DeltaLinksOf…('token')/ChangesAfter.
	tokenInLink = regexp.MustCompile(`[!$]deltatoken='?([^'&]+)|'([^']+)'\)/ChangesAfter`)
	pageInLink  = regexp.MustCompile(`[?&][$!]skip(token)?=`)
)

func unescaped(link string) string {
	if plain, err := url.PathUnescape(link); err == nil {
		return plain
	}
	return link
}

func tokenIn(link string) string {
	if match := tokenInLink.FindStringSubmatch(unescaped(link)); match != nil {
		return cmp.Or(match[1], match[2])
	}
	return ""
}

// readPages gives each row of a collection to visit, as a JSON object that is not to be kept.
func (s *service) readPages(ctx context.Context, address *url.URL, prefer string, visit func([]byte) error) (end ending, _ error) {
	for seen := map[string]bool{}; !seen[address.String()]; {
		seen[address.String()] = true
		p := page{visit: visit, limit: s.project.Limits.Record}
		if err := s.get(ctx, call{address, "application/json", prefer, patienceForRows}, p.read); err != nil {
			return end, err
		}
		end.pages++
		// Some services end with a next link that has the new token, and no page.
		if p.next == "" || tokenIn(p.next) != "" && !pageInLink.MatchString(unescaped(p.next)) {
			end.token = tokenIn(cmp.Or(p.delta, p.next))
			return end, nil
		}
		var err error
		if address, err = s.follow(address, p.next); err != nil {
			return end, err
		}
	}
	return end, errors.New("the service links to a page that it has sent already")
}

// page reads one answer as it arrives, so its size does not matter.
type page struct {
	visit       func([]byte) error
	limit       int64 // of a row
	body        io.LimitedReader
	next, delta string
	hasResults  bool
	failure     error // that is not about the JSON
}

const readAhead = 256 << 10

func (p *page) read(body io.Reader) error {
	p.body = io.LimitedReader{R: body, N: p.limit + readAhead}
	in := jx.Decode(&p.body, readAhead)
	err := in.ObjBytes(p.member)
	switch {
	case p.failure != nil:
		return p.failure
	case err != nil && p.body.N == 0:
		return p.tooLarge()
	case err != nil || !p.hasResults: // jx would quote the text, which may be masked
		return problem.New(problem.Unavailable, "the service's answer is cut short, or is not a page of rows in JSON")
	}
	_, _ = io.Copy(io.Discard, &p.body) // so that the connection can be used again
	return nil
}

func (p *page) tooLarge() error {
	return problem.New(problem.TooLarge, "a row is larger than %s; leave properties out with select, or raise limits.record",
		humanize.IBytes(uint64(p.limit)))
}

func (p *page) member(in *jx.Decoder, key []byte) (err error) {
	switch name := string(key); {
	case name == "d" && in.Next() == jx.Object:
		return in.ObjBytes(p.member)
	case name == "d" || name == "results":
		p.hasResults = true
		return in.Arr(p.row)
	case in.Next() == jx.Null:
	case name == "__next":
		p.next, err = in.Str()
		return err
	case name == "__delta":
		p.delta, err = in.Str()
		return err
	case name == "__deleted":
		return in.Arr(func(*jx.Decoder) error {
			p.failure = problem.New(problem.Unsupported, "the service reports deletes as tombstones, which ODP's do not; use a service that is generated for ODP")
			return p.failure
		})
	}
	return in.Skip()
}

func (p *page) row(in *jx.Decoder) error {
	if p.body.N = p.limit + readAhead; in.Next() != jx.Object {
		return errors.New("not a row")
	}
	object, err := in.Raw()
	if err != nil {
		return err
	}
	if int64(len(object)) > p.limit {
		p.failure = p.tooLarge()
	} else {
		p.failure = p.visit(object)
	}
	return p.failure
}
