package odp

import (
	"compress/gzip"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"freshet/internal/project"
	"freshet/internal/source/odp/odptest"
)

func standIn(linkHost string) *odptest.Service {
	set := &odptest.Set{Name: "EntityOfITEMS", Key: []string{"ID"}, Properties: []string{"ID String"}}
	set.Holds(odptest.Rows("ID=1", "ID=2", "ID=3")...)
	return &odptest.Service{Sets: []*odptest.Set{set}, LinkHost: linkHost}
}

func serve(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

// outcome reads the set a row at a time, and gives the number of rows or the error.
func outcome(t *testing.T, dir, address string, logon project.Logon) string {
	s, err := connect(&project.Project{Dir: dir, Limits: project.DefaultLimits}, &project.Connection{URL: address + odptest.Path, Logon: logon})
	if err != nil {
		return err.Error()
	}
	defer s.close()
	rows := 0
	if _, err := s.readPages(t.Context(), s.at("EntityOfITEMS"), "odata.maxpagesize=1", func([]byte) error { rows++; return nil }); err != nil {
		return err.Error()
	}
	return fmt.Sprint(rows, " rows")
}

func want(t *testing.T, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) || strings.Contains(got, "hunter") {
		t.Errorf("got %q, want %q and no secret", got, part)
	}
}

func TestBasicAndGzip(t *testing.T) {
	service := standIn("")
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "rfc" || password != "hunter/2" {
			odptest.Refuse(w, http.StatusUnauthorized, "wrong password "+password)
			return
		}
		answer := httptest.NewRecorder()
		service.ServeHTTP(answer, r)
		w.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(w)
		_, _ = answer.Body.WriteTo(packed)
		_ = packed.Close()
	})
	want(t, outcome(t, "", address, project.Logon{User: "rfc", Password: "hunter/2"}), "3 rows")
	want(t, outcome(t, "", strings.Replace(address, "//", "//rfc:hunter%2F2@", 1), project.Logon{}), "3 rows")
	want(t, outcome(t, "", strings.Replace(address, "//", "//rfc:hunter/2@", 1), project.Logon{}), "%XX")
	want(t, outcome(t, "", address, project.Logon{User: "rfc", Password: "hunter3"}), `401 Unauthorized: "wrong password ***"`)
}

func TestOAuthGetsANewTokenWhenOneIsRevoked(t *testing.T) {
	var issued, calls atomic.Int64
	tokens := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if _, secret, _ := r.BasicAuth(); secret != "hunter2" || r.FormValue("grant_type") != "client_credentials" || r.FormValue("scope") != "A B" {
			http.Error(w, `{"error": "invalid_client", "error_description": "`+secret+`"}`, http.StatusBadRequest)
			return
		}
		_, _ = fmt.Fprintf(w, `{"access_token": "t%d", "token_type": "Bearer", "expires_in": 3600}`, issued.Add(1))
	})
	service := standIn("")
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != fmt.Sprint("Bearer t", min(calls.Add(1), 2)) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		service.ServeHTTP(w, r)
	})
	logon := project.Logon{OAuth: project.OAuth{TokenURL: tokens, ClientID: "freshet", ClientSecret: "hunter2", Scope: "A B"}}
	want(t, fmt.Sprint(outcome(t, "", address, logon), ", tokens: ", issued.Load()), "3 rows, tokens: 2")
	want(t, outcome(t, "", address, logon), "the service answers 401") // it takes no token any more
	logon.OAuth.ClientSecret = "hunter3"
	want(t, outcome(t, "", address, logon), "token_url answers 400")
}

func TestCertificates(t *testing.T) {
	server, dir := httptest.NewUnstartedServer(standIn("")), t.TempDir()
	server.TLS, server.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequireAnyClientCert}, log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	for name, block := range map[string]*pem.Block{"cert.pem": {Type: "CERTIFICATE", Bytes: server.Certificate().Raw}, "key.pem": {Type: "PRIVATE KEY", Bytes: key}} {
		if err != nil || os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(block), 0o600) != nil {
			t.Fatal("the files cannot be written", err)
		}
	}
	want(t, outcome(t, dir, server.URL, project.Logon{CAFile: "cert.pem", CertFile: "cert.pem", KeyFile: "key.pem"}), "3 rows")
	want(t, outcome(t, dir, server.URL, project.Logon{CertFile: "cert.pem", KeyFile: "key.pem"}), "name that as ca_file")
	want(t, outcome(t, dir, server.URL, project.Logon{CAFile: "cert.pem"}), "out of reach")
	want(t, outcome(t, dir, server.URL, project.Logon{CAFile: "key.pem"}), "ca_file has no certificate")
	want(t, outcome(t, dir, server.URL, project.Logon{CertFile: "cert.pem"}), "unencrypted key")
}

func TestNoCallGoesToAnotherOrigin(t *testing.T) {
	other := serve(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the other server was asked for %s", r.URL) })
	logon := project.Logon{User: "rfc", Password: "hunter2"}
	want(t, outcome(t, "", serve(t, standIn(other).ServeHTTP), logon), "3 rows") // as behind a proxy
	want(t, outcome(t, "", serve(t, standIn(other+"/elsewhere").ServeHTTP), logon), "points to "+other)
	for _, status := range []int{http.StatusFound, http.StatusTemporaryRedirect, http.StatusAccepted} {
		address := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, other+"/logon", status) })
		want(t, outcome(t, "", address, logon), "points to "+other)
		oauth := project.Logon{OAuth: project.OAuth{TokenURL: address, ClientID: "freshet", ClientSecret: "hunter2"}}
		if status != http.StatusAccepted {
			want(t, outcome(t, "", address, oauth), "points to "+other)
		}
	}
}

func TestAnswersThatAreNoPages(t *testing.T) {
	for body, part := range map[string]string{
		"<html>Logon hunter2</html>": "not a page of rows",
		`{"d":{}}`:                   "not a page of rows",
		`{"d":{"results":[1]}}`:      "not a page of rows",
		`{"d":{"results":[],"__next":"EntityOfITEMS"}}`:          "has sent already",
		`{"d":{"results":[],"__deleted":[{"ID":"1"}]}}`:          "tombstones",
		`{"d":{"results":[{"ID":"` + strings.Repeat("x", 17<<20): "limits.record",
		`{"d":[{"ID":"1"}, {"ID":"2"}]}`:                         "2 rows",
	} {
		want(t, outcome(t, "", serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }), project.Logon{}), part)
	}
}

func TestCompanionsWithShortenedNames(t *testing.T) {
	m := &Metadata{Functions: []named{{"TDeltFor0MAT_PLANT_TEXT"}, {"TDeltFor0MAT_PLANT_ATTR"}}}
	want(t, m.terminator("AttrOf0MAT_PLANT_ATTR"), "TDeltFor0MAT_PLANT_ATTR")
}
