package odp

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"freshet/internal/problem"
	"freshet/internal/project"
)

// service is a session with an OData service. It makes one call at a time.
type service struct {
	project *project.Project
	root    *url.URL   // ends with a slash, and has neither a user nor a query
	always  url.Values // the parameters of every call
	client  *http.Client

	user, password string
	oauth          *clientcredentials.Config
	token          *oauth2.Token

	waiting func(why string) // hears that the service is busy, and with "" that this has ended
}

// connect makes no call yet.
func connect(p *project.Project, c *project.Connection) (*service, error) {
	root, err := url.Parse(c.URL)
	// Go's error would quote the password. With a slash in it, a part of it would be taken for the host.
	if err != nil || root.Host == "" || strings.Contains(root.Path+root.RawQuery+root.Fragment, "@") {
		return nil, problem.New(problem.Invalid, "the URL cannot be read; write a password's special characters as %%XX")
	}
	s := &service{project: p, root: root, always: root.Query(), user: c.Logon.User, password: c.Logon.Password, waiting: func(string) {}}
	if root.User != nil {
		s.user = root.User.Username()
		s.password, _ = root.User.Password()
	}
	if s.always.Del("$format"); c.Logon.Client != "" {
		s.always.Set("sap-client", c.Logon.Client)
	}
	root.User, root.RawQuery, root.Fragment, root.RawPath = nil, "", "", ""
	root.Path = strings.TrimSuffix(strings.TrimSuffix(root.Path, "$metadata"), "/") + "/"
	if o := c.Logon.OAuth; o.TokenURL != "" {
		s.oauth = &clientcredentials.Config{ClientID: o.ClientID, ClientSecret: o.ClientSecret, TokenURL: o.TokenURL, Scopes: strings.Fields(o.Scope)}
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if transport.TLSClientConfig, err = certificates(p.Dir, c.Logon); err != nil {
		return nil, problem.New(problem.Invalid, "%w", err)
	}
	cookies, _ := cookiejar.New(nil) // it never fails
	s.client = &http.Client{Transport: transport, Jar: cookies, CheckRedirect: checkRedirect}
	return s, nil
}

func (s *service) close() { s.client.CloseIdleConnections() }

func certificates(dir string, logon project.Logon) (*tls.Config, error) {
	config := &tls.Config{}
	inProject := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(dir, path)
	}
	if logon.CAFile != "" {
		authorities, err := os.ReadFile(inProject(logon.CAFile))
		if err != nil {
			return nil, fmt.Errorf("ca_file cannot be read: %w", err)
		} else if config.RootCAs, err = x509.SystemCertPool(); err != nil { // OAuth's server may have a public certificate
			config.RootCAs = x509.NewCertPool()
		}
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, errors.New("ca_file has no certificate in PEM form")
		}
	}
	if logon.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(inProject(logon.CertFile), inProject(cmp.Or(logon.KeyFile, logon.CertFile)))
		if err != nil {
			return nil, fmt.Errorf("cert_file and key_file have to be a certificate and its unencrypted key, in PEM form: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func sameOrigin(a, b *url.URL) bool {
	port := func(u *url.URL) string {
		return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	}
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}

func elsewhere(to *url.URL) error {
	return problem.New(problem.Forbidden, "the service points to %s://%s, where its credentials are not sent; "+
		"if that is its address, put it into the connection's url, and if it is a logon page, use a technical user", to.Scheme, to.Host)
}

// checkRedirect is stricter than Go, which would send the credentials on to another port or a subdomain, and show the
// certificate to anyone.
func checkRedirect(next *http.Request, via []*http.Request) error {
	const mostRedirects = 10
	if !sameOrigin(next.URL, via[0].URL) {
		return elsewhere(next.URL)
	} else if len(via) >= mostRedirects {
		return errors.New("the service redirects in a circle")
	}
	return nil
}

// at gives the address of one of the service's resources. The parameters come in pairs, and empty ones are left out.
func (s *service) at(resource string, parameters ...string) *url.URL {
	address := *s.root
	address.Path += resource
	for i := 0; i < len(parameters); i += 2 {
		if parameters[i+1] != "" {
			addParameter(&address, parameters[i], parameters[i+1])
		}
	}
	return s.completed(&address)
}

// addParameter leaves the name and the quotes as they are, and writes no plus for a space: Gateway takes it for a plus.
func addParameter(to *url.URL, name, value string) {
	if to.RawQuery != "" {
		to.RawQuery += "&"
	}
	to.RawQuery += name + "=" + strings.NewReplacer("+", "%20", "%27", "'", "%2C", ",").Replace(url.QueryEscape(value))
}

func (s *service) completed(address *url.URL) *url.URL {
	given := address.Query()
	for name := range s.always {
		if !given.Has(name) {
			addParameter(address, url.QueryEscape(name), s.always.Get(name))
		}
	}
	return address
}

// follow gives the address for a link in an answer. It never leaves the service's origin. Behind a proxy, SAP writes
// its own host into links, so one with the service's path is asked for at the connection's host.
func (s *service) follow(from *url.URL, link string) (*url.URL, error) {
	next, err := from.Parse(strings.ReplaceAll(link, " ", "%20"))
	if err != nil {
		return nil, errors.New("the service has sent a link that is not a URL")
	} else if !sameOrigin(next, s.root) && !strings.HasPrefix(strings.ToLower(next.Path), strings.ToLower(s.root.Path)) {
		return nil, elsewhere(next)
	}
	return s.completed(&url.URL{Scheme: s.root.Scheme, Host: s.root.Host, Path: next.Path, RawPath: next.RawPath, RawQuery: next.RawQuery}), nil
}

func (s *service) authorize(request *http.Request) (err error) {
	if s.oauth == nil {
		if s.user != "" {
			request.SetBasicAuth(s.user, s.password)
		}
		return nil
	}
	if !s.token.Valid() {
		s.token, err = s.oauth.Token(context.WithValue(request.Context(), oauth2.HTTPClient, s.client))
	}
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refused.Response.StatusCode < http.StatusInternalServerError &&
		refused.Response.StatusCode != http.StatusTooManyRequests {
		return &refusal{http.StatusUnauthorized, s.conceal("token_url answers " + strings.TrimSpace(refused.Response.Status+" "+refused.ErrorCode))}
	} else if ok {
		return problem.New(problem.Unavailable, "token_url answers %s", refused.Response.Status)
	} else if err != nil {
		return s.unreached("token_url", err)
	}
	s.token.SetAuthHeader(request)
	return nil
}

// conceal is for what the other side has written, which may repeat what it was sent.
func (s *service) conceal(text string) string {
	secrets := []string{s.password, s.always.Get("sap-password")}
	if s.oauth != nil {
		secrets = append(secrets, s.oauth.ClientSecret)
	}
	if s.token != nil {
		secrets = append(secrets, s.token.AccessToken)
	}
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return s.project.Conceal(text)
}
