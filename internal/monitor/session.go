package monitor

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"freshet/internal/api"
	"freshet/internal/auth"
)

// cookieName has the port in it, since browsers share cookies between all servers on one host.
func cookieName(r *http.Request) string {
	return strings.TrimSuffix("freshet_session_"+(&url.URL{Host: r.Host}).Port(), "_")
}

func sessionOf(r *http.Request) string {
	if cookie, err := r.Cookie(cookieName(r)); err == nil {
		return cookie.Value
	}
	return ""
}

func setSession(w http.ResponseWriter, r *http.Request, session string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName(r), Value: session, Path: "/", MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" || strings.HasPrefix(r.Header.Get("Origin"), "https:"),
	})
}

// signedIn serves those who have a session, and sends the others to get one.
func (m *monitor) signedIn(serve func(*visit) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := m.visitOf(w, r)
		var err error
		if v.grant, err = m.Tokens.Check(r.Context(), sessionOf(r)); errors.Is(err, auth.ErrUnknown) {
			v.redirect(signInFrom(r))
			return
		}
		if v.client = api.InProcess(m.API, sessionOf(r)); err == nil {
			err = v.parseForm()
		}
		if err == nil {
			err = serve(v)
		}
		if err != nil {
			v.refuse(err)
		}
	}
}

// signInFrom is the way to the form, and from there back to the page that was open.
func signInFrom(r *http.Request) string {
	back := r.URL
	if page, err := url.Parse(r.Header.Get("HX-Current-URL")); err == nil && page.Path != "" {
		back = page
	} else if r.Method != http.MethodGet {
		return "/sign-in"
	}
	if back.RequestURI() == "/" {
		return "/sign-in"
	}
	return link("/sign-in", "next", back.RequestURI())
}

// localPath gives a path on this server, whatever it is handed.
func localPath(written string) string {
	if _, err := url.Parse(written); err != nil || !strings.HasPrefix(written, "/") || strings.HasPrefix(written, "//") || strings.Contains(written, `\`) {
		return "/"
	}
	return written
}

type signInForm struct{ Next, Refusal string }

// followLink redirects whatever comes of a code, so that it stays neither in the address bar nor in the history.
func (m *monitor) followLink(w http.ResponseWriter, r *http.Request) {
	v, query := m.visitOf(w, r), r.URL.Query()
	if !query.Has("code") || r.Method == http.MethodHead {
		form := signInForm{Next: localPath(query.Get("next"))}
		if query.Has("spent") {
			form.Refusal = "That link has been used, or is too old."
		}
		v.showSignIn(http.StatusOK, form)
		return
	}
	switch err := v.signIn(query.Get("code")); {
	case err == nil:
		v.redirect("/")
	case !errors.Is(err, auth.ErrUnknown):
		v.redirect("/sign-in") // the form will name the cause
	default:
		if _, err := m.Tokens.Check(r.Context(), sessionOf(r)); err == nil {
			v.redirect("/")
		} else {
			v.redirect("/sign-in?spent")
		}
	}
}

func (m *monitor) takeToken(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 64<<10) // anybody may send this
	v, next := m.visitOf(w, r), localPath(r.PostFormValue("next"))
	if err := v.signIn(strings.TrimSpace(r.PostFormValue("token"))); errors.Is(err, auth.ErrUnknown) {
		v.showSignIn(http.StatusForbidden, signInForm{next, sentence(err.Error())})
	} else if err != nil {
		v.refuse(err)
	} else {
		v.redirect(next)
	}
}

func (v *visit) signIn(secret string) error {
	session, err := v.Tokens.SignIn(v.ctx, secret)
	if err == nil {
		setSession(v.w, v.r, session, int(auth.SessionLife.Seconds()))
	}
	return err
}

func (v *visit) showSignIn(status int, form signInForm) {
	v.write(status, "layout", v.layoutOf(page{Title: "Sign in"}, "sign-in", form))
}

func (m *monitor) signOut(w http.ResponseWriter, r *http.Request) {
	v := m.visitOf(w, r)
	if _, err := m.Tokens.Check(r.Context(), sessionOf(r)); !errors.Is(err, auth.ErrUnknown) {
		if err := m.Tokens.SignOut(r.Context(), sessionOf(r)); err != nil {
			v.refuse(err)
			return
		}
	}
	setSession(w, r, "", -1)
	v.redirect("/sign-in")
}
