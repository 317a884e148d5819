package monitor

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"freshet/internal/api"
	"freshet/internal/auth"
	"freshet/internal/problem"
)

// visit is one request of a browser.
type visit struct {
	*monitor
	ctx     context.Context
	w       http.ResponseWriter
	r       *http.Request
	client  *api.Client
	grant   auth.Grant
	project *picture // nil until look has succeeded
}

func (m *monitor) visitOf(w http.ResponseWriter, r *http.Request) *visit {
	return &visit{monitor: m, ctx: r.Context(), w: w, r: r}
}

func (v *visit) parseForm() error {
	if err := v.r.ParseForm(); err != nil {
		return problem.New(problem.Invalid, "the form cannot be read: %w", err)
	}
	return nil
}

func (v *visit) param(name string) string { return v.r.Form.Get(name) }

// number is 0 for a parameter that is missing or no whole number.
func (v *visit) number(name string) int64 {
	n, _ := strconv.ParseInt(v.param(name), 10, 64)
	return max(n, 0)
}

// prefixed gives the parameters whose names start with a prefix, without it.
func (v *visit) prefixed(prefix string) map[string]string {
	values := map[string]string{}
	for name := range v.r.Form {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			values[rest] = v.param(name)
		}
	}
	return values
}

// refuseForeignSQL keeps a link on another site from running a condition of that site's choosing.
func (v *visit) refuseForeignSQL() error {
	if isForeign(v.r) && v.param("where") != "" {
		return problem.New(problem.Forbidden, "this link comes from another site, and has SQL in it; read the condition, then press Filter")
	}
	return nil
}

func get[T any](v *visit, path string) (T, error) { return decode[T](v.client.Get(v.ctx, path)) }

func post[T any](v *visit, path string, body any) (T, error) {
	return decode[T](v.client.Post(v.ctx, path, body))
}

func decode[T any](answer []byte, err error) (value T, _ error) {
	if err == nil {
		err = json.Unmarshal(answer, &value)
	}
	return value, err
}

// path joins segments, each of which stays one whatever it holds.
func path(segments ...string) string {
	var joined strings.Builder
	for _, segment := range segments {
		if segment == "" {
			segment = " " // or the path would name another route
		} else if strings.Trim(segment, ".") == "" {
			segment += " "
		}
		joined.WriteString("/" + url.PathEscape(segment))
	}
	return joined.String()
}

// link adds pairs of name and value to a path. Empty values are left out.
func link(path string, pairs ...string) string { return withQuery(path, url.Values{}, pairs) }

func withQuery(path string, query url.Values, pairs []string) string {
	for i := 0; i < len(pairs); i += 2 {
		if query.Del(pairs[i]); pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

// here is the visited page with some other parameters.
func (v *visit) here(pairs ...string) string {
	return withQuery(v.r.URL.EscapedPath(), v.r.URL.Query(), pairs)
}

func (v *visit) isScripted() bool { return v.r.Header.Get("HX-Request") != "" }

func (v *visit) redirect(to string) {
	if v.isScripted() {
		v.w.Header().Set("HX-Redirect", to)
	} else {
		v.w.Header().Set("Location", to)
		v.w.WriteHeader(http.StatusSeeOther)
	}
}

// refuse shows an error: as a page, or in the place that was to take the answer.
func (v *visit) refuse(err error) {
	status, title := statusOf(err), "That did not work"
	if errors.Is(err, auth.ErrUnknown) || status == http.StatusUnauthorized {
		v.redirect(signInFrom(v.r))
		return
	} else if v.isScripted() {
		v.write(status, "notice", notice{Text: err.Error(), Tone: bad})
		return
	}
	switch status {
	case http.StatusNotFound:
		title = "Not found"
	case http.StatusForbidden:
		title = "Not allowed"
	}
	v.write(status, "layout", v.layoutOf(page{Title: title}, "refusal", struct{ Title, Text string }{title, err.Error()}))
}

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*api.Refusal](err); ok {
		return refusal.Status
	}
	return api.StatusOf(problem.KindOf(err))
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
