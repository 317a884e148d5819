package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// certify writes a new certificate for localhost, and gives a pool that trusts it.
func (p *project) certify(certFile, keyFile string) *x509.CertPool {
	p.t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	must(p.t, err)
	template := &x509.Certificate{DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(p.t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(p.t, err)
	encoded := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	must(p.t, os.WriteFile(filepath.Join(p.Dir, certFile), encoded, 0o600))
	must(p.t, os.WriteFile(filepath.Join(p.Dir, keyFile), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(encoded)
	return trusted
}

func TestTLSIsServedAndRenewed(t *testing.T) {
	p := embedded(t, bookings)
	contains(t, p.run(2, "serve", "--tls-cert", "cert.pem"), "go together")
	contains(t, p.run(1, "serve", "--tls-cert", "cert.pem", "--tls-key", "key.pem"), "cert.pem", "no such file")
	first := p.certify("cert.pem", "key.pem")
	url, err := p.launch(append(serveArgs, "--tls-cert", "cert.pem", "--tls-key", "key.pem")...).ready()
	must(t, err)
	contains(t, url, "https://localhost:")
	status := func(url string, trusted *x509.CertPool) int {
		transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, DisableKeepAlives: true}
		response, err := (&http.Client{Transport: transport}).Get(url + "/readyz")
		if err != nil {
			return 0
		}
		must(t, response.Body.Close())
		return response.StatusCode
	}
	equal(t, "with TLS", status(url, first), 200)
	equal(t, "without", status(strings.Replace(url, "https", "http", 1), nil), 400)
	contains(t, p.run(0, "status"), "The server is running")
	contains(t, p.run(0, "monitor"), url+"/sign-in?code=")

	second := p.certify("cert.pem", "new-key.pem")
	equal(t, "halfway through a renewal", status(url, first), 200)
	must(t, os.Rename(filepath.Join(p.Dir, "new-key.pem"), filepath.Join(p.Dir, "key.pem")))
	contains(t, p.run(0, "status"), "The server is running")
	equal(t, "the old and the new", [2]int{status(url, first), status(url, second)}, [2]int{0, 200})

	token, err := os.ReadFile(p.dataFile("token"))
	must(t, err)
	p.env = append(p.env, "FRESHET_URL="+url, "FRESHET_TOKEN="+strings.TrimSpace(string(token)))
	contains(t, p.run(1, "status"), "unknown authority")
	p.env = append(p.env, "SSL_CERT_FILE=cert.pem")
	contains(t, p.run(0, "status"), "The server is running")

	p.env = nil
	must(t, os.WriteFile(p.dataFile("server.der"), []byte("another"), 0o600))
	contains(t, p.run(1, "status"), "another program")
}
