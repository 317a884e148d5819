package project

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
)

// Logon is how a connection gets into an OData service. A user and a password may also be in its URL.
type Logon struct {
	Client         string // of the SAP system
	User, Password string
	OAuth          OAuth
	// The paths of PEM files, from the project's folder.
	CertFile, KeyFile, CAFile string
}

// OAuth is the settings of the client credentials flow.
type OAuth struct{ TokenURL, ClientID, ClientSecret, Scope string }

// Selection is what an odp source asks of its entity set.
type Selection struct {
	Filter   string // in OData's syntax
	Select   []Text
	PageSize int
}

// DefaultPageSize is the rows that a service is asked to send at a time. It has to hold them all in memory.
const DefaultPageSize = 20_000

// Properties lists those that are selected, in an order that does not depend on the file's.
func (s *Selection) Properties() (names []string) {
	for _, name := range s.Select {
		names = append(names, name.Value)
	}
	slices.Sort(names)
	return names
}

// IsService reports whether a connection's URL is that of an OData service.
func IsService(address string) bool {
	return strings.HasPrefix(address, "https://") || strings.HasPrefix(address, "http://")
}

// HasDeltaQueue reports whether the source reads the changes of an entity set.
func (s *Source) HasDeltaQueue() bool { return s.Pull != nil && s.Pull.Found.Deltas }

// Negates reports whether a field's sign is turned in the source's old images. A delta queue does that to its figures,
// unless the source lists the fields itself.
func (s *Source) Negates(field Field) bool {
	if s.Negated != nil || !s.HasDeltaQueue() {
		return Lists(s.Negated, field.Name)
	}
	column, _ := s.Pull.Found.Column(field.From)
	return column.Figure && field.Type.IsNumber() && !Lists(s.Key, field.Name)
}

func (r *reader) logon(l *Logon) settings {
	return settings{
		"client": into(&l.Client, r.plain), "user": into(&l.User, r.plain), "password": into(&l.Password, r.plain),
		"cert_file": into(&l.CertFile, r.plain), "key_file": into(&l.KeyFile, r.plain), "ca_file": into(&l.CAFile, r.plain),
		"oauth": func(n node) {
			o := &l.OAuth
			r.read(n, settings{
				"token_url": into(&o.TokenURL, r.plain), "client_id": into(&o.ClientID, r.plain),
				"client_secret": into(&o.ClientSecret, r.plain), "scope": into(&o.Scope, r.plain),
			})
			r.require(n, "token_url", "https://sap.example.com/sap/bc/sec/oauth2/token")
			r.require(n, "client_id", "FRESHET")
			r.require(n, "client_secret", "${SAP_SECRET}")
			if _, err := url.Parse(o.TokenURL); o.TokenURL != "" && (err != nil || !IsService(o.TokenURL)) {
				r.fail(n.at, "token_url has to be a URL that starts with https://")
			}
		},
	}
}

func (r *reader) checkLogon(n node, c *Connection) {
	if !IsService(c.URL) {
		for _, setting := range n.children {
			if _, ok := r.logon(&Logon{})[setting.key]; ok && c.URL != "" {
				r.fail(setting.at, "%s is for a service, whose url starts with https://; a database has its settings in its url", setting.key)
			}
		}
		return
	}
	switch address, err := url.Parse(c.URL); {
	case err != nil || address.Host == "": // the error would quote the password
		r.fail(n.at, "url cannot be read; write a password's special characters as %%XX, or give it as password")
	case address.User != nil && n.has("user"):
		r.fail(n.at, "it has a user both in its url and as user; keep one")
	case n.has("oauth") && (address.User != nil || n.has("user")):
		r.fail(n.at, "it has both a user and oauth; keep one")
	case n.has("user") != n.has("password"):
		r.fail(n.at, "user and password go together; add the other, as in password: ${SAP_PASSWORD}")
	case n.has("key_file") && !n.has("cert_file"):
		r.fail(n.at, "key_file is the key of a certificate; add cert_file")
	case address.Scheme == "http" && (n.has("cert_file") || n.has("ca_file")):
		r.fail(n.at, "certificates need a url that starts with https://")
	}
}

// selection gives the settings of odp.
func (r *reader) selection(p *Pull, connection func(node)) settings {
	p.ODP = &Selection{PageSize: DefaultPageSize}
	return settings{
		"connection": connection, "entity_set": into(&p.Table, r.text), "every": parsed(r, &p.Every, parseDuration),
		"filter": into(&p.ODP.Filter, r.plain), "select": into(&p.ODP.Select, r.texts),
		"page_size": parsed(r, &p.ODP.PageSize, between(1, 1_000_000)),
	}
}

// fitEntitySet settles what depends on whether the set has deltas.
func (r *reader) fitEntitySet(s *Source, n node) {
	p := s.Pull
	if !p.Found.Deltas {
		if p.Every = cmp.Or(p.Every, DefaultEveryFull); p.WithoutData {
			r.fail(n.at, "init: without_data sets a position, and %s has no deltas; remove init", p.Table.Value)
		}
		return
	}
	p.Every = cmp.Or(p.Every, DefaultEvery)
	for _, other := range r.project.Sources {
		if theirs := other.Pull; other.HasDeltaQueue() && theirs.Table.Value == p.Table.Value &&
			theirs.Connection.URL == p.Connection.URL && theirs.Connection.Logon == p.Connection.Logon {
			r.fail(p.Table.At, "source %q reads %s as the same user, and each would take the other's deltas; "+
				"keep one source, and give it two transfers", other.Name, p.Table.Value)
		}
	}
}
