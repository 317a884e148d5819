package app

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/renameio/v2"
)

// certificateFile has the certificate that the server presents, and not its key. Local commands trust that one alone,
// so it does not matter whom it names or who has signed it.
const certificateFile = "server.der"

// LoadTLS serves a certificate from PEM files. It reads them again when they change, so a renewal needs no restart.
func LoadTLS(certFile, keyFile string) (*tls.Config, error) {
	pair := &keyPair{certFile: certFile, keyFile: keyFile}
	if _, err := pair.current(nil); err != nil {
		return nil, fmt.Errorf("the certificate cannot be used: %w", err)
	}
	return &tls.Config{GetCertificate: pair.current}, nil
}

type keyPair struct {
	certFile, keyFile string

	mutex  sync.Mutex
	stamps string // of the files, when they were last read
	loaded *tls.Certificate
}

func (p *keyPair) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	stamps := stampOf(p.certFile) + stampOf(p.keyFile)
	if p.loaded != nil && stamps == p.stamps {
		return p.loaded, nil
	}
	p.stamps = stamps
	switch next, err := tls.LoadX509KeyPair(p.certFile, p.keyFile); {
	case err == nil:
		p.loaded = &next
	case p.loaded == nil:
		return nil, err
	default: // as when a renewal has written one file, and not yet the other
		slog.Warn("the changed certificate cannot be used, so the earlier one stays", "error", err)
	}
	return p.loaded, nil
}

func stampOf(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.ModTime(), info.Size())
}

// secure has a configuration keep certificateFile up to date. It gives the URL at which the certificate is valid.
func secure(config *tls.Config, folder string, address *net.TCPAddr) (url string, _ error) {
	var mutex sync.Mutex
	var published *tls.Certificate
	get := config.GetCertificate
	config.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		mutex.Lock()
		defer mutex.Unlock()
		certificate, err := get(hello)
		if err == nil && certificate != published {
			if err := renameio.WriteFile(filepath.Join(folder, certificateFile), certificate.Certificate[0], 0o600); err != nil {
				slog.Error("local commands cannot be told of the certificate", "error", err)
			}
			published = certificate
		}
		return certificate, err
	}
	certificate, err := config.GetCertificate(nil)
	if err != nil {
		return "", err
	}
	for _, name := range certificate.Leaf.DNSNames {
		if !strings.HasPrefix(name, "*") {
			return "https://" + net.JoinHostPort(name, strconv.Itoa(address.Port)), nil
		}
	}
	return "https://" + reachable(address), nil
}

// localTransport is the way to a server on this machine, wherever the name in its certificate leads.
func localTransport(folder, address string) http.RoundTripper {
	return &http.Transport{
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		},
		ExpectContinueTimeout: time.Second,
		TLSClientConfig: &tls.Config{
			InsecureSkipVerify: true, //nolint:gosec // VerifyConnection is stricter
			VerifyConnection: func(state tls.ConnectionState) error {
				own, err := os.ReadFile(filepath.Join(folder, certificateFile))
				if err == nil && !bytes.Equal(own, state.PeerCertificates[0].Raw) {
					return errors.New("another program is at the address of this project's server")
				}
				return err
			},
		},
	}
}
