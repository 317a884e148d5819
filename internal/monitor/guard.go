package monitor

import (
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
)

// URLVariable lists the addresses under which a proxy offers the monitor, with commas between them.
const URLVariable = "FRESHET_MONITOR_URL"

// largestForm is as much as the API takes in one call.
const largestForm = 16 << 20

var securityHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"X-Frame-Options":              "DENY",
	"X-Content-Type-Options":       "nosniff",
	"Referrer-Policy":              "same-origin",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Cache-Control":                "no-store",
}

// guard keeps other sites from using a browser's session.
func guard(listener *net.TCPAddr, next http.Handler) http.Handler {
	origins, hosts := http.NewCrossOriginProtection(), []string{"localhost"}
	for written := range strings.FieldsFuncSeq(os.Getenv(URLVariable), func(r rune) bool { return r == ',' || r == ' ' }) {
		if public, err := url.Parse(strings.ToLower(written)); err == nil && origins.AddTrustedOrigin(public.Scheme+"://"+public.Host) == nil {
			hosts = append(hosts, public.Hostname())
		} else {
			slog.Warn(URLVariable + " has an entry that is not like https://freshet.example.com, and is left out")
		}
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range securityHeaders {
			w.Header().Set(name, value)
		}
		switch {
		// A page elsewhere can have its own name resolve to this machine. A certificate would not be valid for that name.
		case listener.IP.IsLoopback() && r.TLS == nil && !isOwnHost(r.Host, hosts):
			http.Error(w, "The monitor does not answer to this host name. Behind a proxy, start the server with "+
				URLVariable+" set to the address that browsers use.", http.StatusMisdirectedRequest)
		case origins.Check(r) != nil || isForeign(r) && r.Header.Get("Sec-Fetch-Dest") != "document":
			http.Error(w, "The monitor takes no requests from other sites. Behind a proxy that changes the Host header, start the server with "+
				URLVariable+" set to the address that browsers use.", http.StatusForbidden)
		default:
			r.Body = http.MaxBytesReader(w, r.Body, largestForm)
			next.ServeHTTP(w, r)
		}
	})
}

func isOwnHost(header string, known []string) bool {
	host := strings.TrimSuffix(strings.ToLower((&url.URL{Host: header}).Hostname()), ".")
	_, err := netip.ParseAddr(host)
	return err == nil || slices.Contains(known, host) || strings.HasSuffix(host, ".localhost")
}

// isForeign reports whether a browser says that a page of another origin has caused the request.
func isForeign(r *http.Request) bool {
	return !slices.Contains([]string{"", "none", "same-origin"}, r.Header.Get("Sec-Fetch-Site"))
}
