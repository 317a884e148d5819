package pgwire

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"freshet/internal/auth"
)

const (
	timeToSignIn    = 10 * time.Second
	longestPassword = 10_000
	longestMessage  = 16 << 20 // like a query over HTTP
)

// greet takes a connection up to its first query.
func (s *session) greet(ctx context.Context) error {
	defer s.server.greeting.Add(-1)
	_ = s.conn.SetDeadline(time.Now().Add(timeToSignIn))
	startup, err := s.negotiate()
	if err != nil {
		return err
	}
	var unknown []string
	for name := range startup.Parameters {
		if strings.HasPrefix(name, "_pq_.") {
			unknown = append(unknown, name)
			delete(startup.Parameters, name)
		}
	}
	if unknown != nil || startup.ProtocolVersion != pgproto3.ProtocolVersion30 {
		s.send(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: pgproto3.ProtocolVersion30, UnrecognizedOptions: unknown})
	}
	if err := s.signIn(ctx); err != nil {
		return err
	}
	s.database = cmp.Or(startup.Parameters["database"], "freshet")
	if err := s.configure(startup.Parameters); err != nil {
		return fatal(responseTo(err).Code, "%s", err)
	}
	if err := s.server.admit(s); err != nil {
		return err
	}
	s.messages.SetMaxBodyLen(longestMessage)
	s.send(&pgproto3.AuthenticationOk{})
	s.send(&pgproto3.BackendKeyData{ProcessID: s.process, SecretKey: s.secret[:]})
	return errors.Join(s.ready(), s.conn.SetDeadline(time.Time{}))
}

// negotiate sees to encryption, and to a connection that comes only to cancel a query.
func (s *session) negotiate() (*pgproto3.StartupMessage, error) {
	for encrypted := false; ; {
		message, err := s.messages.ReceiveStartupMessage()
		if err != nil {
			return nil, io.EOF // it does not speak this protocol, so it cannot be told
		}
		answer := "N"
		switch message := message.(type) {
		case *pgproto3.CancelRequest:
			s.server.cancel(message.ProcessID, message.SecretKey)
			return nil, io.EOF
		case *pgproto3.StartupMessage:
			if s.server.TLS != nil && !encrypted {
				return nil, fatal("28000", "this server takes only encrypted connections; connect with sslmode=require or verify-full")
			}
			return message, nil
		case *pgproto3.SSLRequest:
			if s.server.TLS != nil && !encrypted {
				answer = "S"
			}
		}
		if _, err := io.WriteString(s.conn, answer); err != nil {
			return nil, io.EOF
		}
		if answer == "S" { // new buffers drop whatever came before the encryption
			s.attach(tls.Server(s.conn, s.server.TLS))
			encrypted = true
		}
	}
}

// signIn asks for the token as it is. SCRAM would need more than its hash to be stored.
func (s *session) signIn(ctx context.Context) error {
	s.messages.SetMaxBodyLen(longestPassword)
	if s.send(&pgproto3.AuthenticationCleartextPassword{}); s.out.Flush() != nil {
		return io.EOF
	}
	message, err := s.receive()
	if err != nil {
		return err
	}
	password, ok := message.(*pgproto3.PasswordMessage)
	if !ok {
		return fatal("08P01", "a password was expected")
	}
	s.token = password.Password
	if err := s.checkToken(ctx); err != nil {
		return fatal(responseTo(err).Code, "%s", err)
	}
	return nil
}

// checkToken runs before each statement too, so that revoking a token ends its sessions.
func (s *session) checkToken(ctx context.Context) error {
	grant, err := s.server.Tokens.Check(ctx, s.token)
	switch {
	case errors.Is(err, auth.ErrUnknown):
		return fatal("28P01", "password authentication failed: %s; the password is a token, as from freshet token create NAME --role read", err)
	case err != nil:
		return err
	case !grant.Has(auth.Read):
		return fatal("28000", "token %q has the role %s, and queries need read", grant.Name, grant.RoleNames())
	}
	s.grant = grant
	return nil
}

var (
	option        = regexp.MustCompile(`(?:-c\s*|--)([^\s=]+)=((?:\\.|\S)*)`)
	optionEscapes = regexp.MustCompile(`\\(.)`)
)

// configure takes the settings that a client has sent with its name.
func (s *session) configure(parameters map[string]string) error {
	s.current = s.defaults()
	if rest := strings.TrimSpace(option.ReplaceAllString(parameters["options"], "")); rest != "" {
		return fail("42601", "options takes only -c NAME=VALUE")
	}
	for _, match := range option.FindAllStringSubmatch(parameters["options"], -1) {
		parameters[strings.ReplaceAll(match[1], "-", "_")] = optionEscapes.ReplaceAllString(match[2], "$1")
	}
	for name, value := range parameters {
		// Some drivers always ask for ISO, MDY. They are told what they get.
		if name == "user" || name == "database" || name == "options" || strings.EqualFold(name, "DateStyle") && value == "ISO, MDY" {
			continue
		}
		var err error
		if s.current, err = s.current.with(name, value); err != nil {
			return err
		}
	}
	s.initial, s.lasting, s.committed = s.current, s.current, s.current
	return nil
}
