package monitor

import (
	"net/url"

	"freshet/internal/api"
	"freshet/internal/auth"
	"freshet/internal/plan"
	"freshet/internal/problem"
)

// action is something that a button does to the object with a name.
type action struct {
	label string
	role  auth.Role // only to disable the button, since the API refuses by itself
	// ask is nil if there is nothing to confirm. A question without a title is not put.
	ask func(v *visit, name string) (question, error)
	do  func(v *visit, name string) (notice, error)
}

// button does an action, or with Href leads to a page.
type button struct {
	Label, URL, Href string
	Role             auth.Role
	Class            string
	Include          string // a selector for the inputs that go with it
}

func buttonFor(actionName, name string, pairs ...string) button {
	a := actions[actionName]
	return button{Label: a.label, Role: a.role, URL: link(path("do", actionName), append([]string{"name", name}, pairs...)...)}
}

// As gives the button other words.
func (b button) As(label string) button { b.Label = label; return b }

// Styled gives it a class.
func (b button) Styled(class string) button { b.Class = class; return b }

// With has it send the inputs that a selector finds.
func (b button) With(selector string) button { b.Include = selector; return b }

// question is a dialog that has to be confirmed.
type question struct {
	Title, Text string
	Confirm     string // empty if there is nothing to do
	Grave       bool
	Facts       []string
	Stores      []storePreview
	Changes     []plan.Change
	Fields      []plan.Field // of which one is to get a value
	Variables   []string

	URL    string
	Hidden url.Values
}

type storePreview struct {
	api.StoreChange
	Sample stage
}

// notice says what has come of an action.
type notice struct {
	Text    string
	Tone    tone
	Request string // that it has made
	goTo    string // a page that shows the outcome better than words
}

func (v *visit) act() error {
	a, known := actions[v.r.PathValue("action")]
	if !known {
		return problem.New(problem.NotFound, "there is no action %q; load the page again", v.r.PathValue("action"))
	}
	header := v.w.Header()
	if a.ask != nil && v.param("confirmed") == "" {
		q, err := a.ask(v, v.param("name"))
		if err != nil {
			return err
		} else if q.Title != "" {
			q.URL, q.Hidden = v.r.URL.EscapedPath(), v.r.Form
			header.Set("HX-Retarget", "#dialog")
			header.Set("HX-Reswap", "innerHTML")
			return v.fragment("question", q)
		}
	}
	v.ctx = v.alive
	done, err := a.do(v, v.param("name"))
	if err != nil {
		return err
	} else if done.goTo != "" {
		v.redirect(done.goTo)
		return nil
	}
	header.Set("HX-Retarget", "#notices")
	header.Set("HX-Reswap", "beforeend")
	header.Set("HX-Trigger", `{"done": {"target": "body"}}`)
	return v.fragment("notice", done)
}
