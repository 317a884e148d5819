package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

// tab is a page in Chromium. Each check waits until it holds.
type tab struct {
	t   *testing.T
	ctx context.Context
	url string // of the server
}

// browse starts Chromium. An exception or a breach of the Content-Security-Policy fails the test.
func (s *server) browse() *tab {
	s.t.Helper()
	var program string
	for _, name := range []string{"google-chrome", "chromium-browser", "chromium"} {
		if found, err := exec.LookPath(name); err == nil {
			program = found
		}
	}
	if program == "" && os.Getenv("CI") != "" {
		s.t.Fatal("Chromium is missing; see scripts/install-test-servers")
	} else if program == "" {
		s.t.Skip("Chromium is missing; see scripts/install-test-servers")
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WindowSize(1360, 900), chromedp.StartTimeout(2*time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("allow-pre-commit-input", true))...) // or a click before a new page's first paint is dropped
	ctx, closeTab := chromedp.NewContext(ctx)
	var listening sync.WaitGroup
	s.t.Cleanup(func() { _ = chromedp.Cancel(ctx); closeTab(); stop(); listening.Wait() })
	must(s.t, chromedp.Do(ctx))
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			} else if message.Type == chromedp.ConsoleException || message.Source == "security" {
				s.t.Errorf("the browser says: %s (%s:%d)", message.Text, message.URL, message.Line+1)
			}
		}
	})
	return &tab{s.t, ctx, s.url}
}

// in is the same tab, for a subtest.
func (b *tab) in(t *testing.T) *tab { return &tab{t, b.ctx, b.url} }

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	must(b.t, chromedp.Do(ctx, steps...))
}

func (b *tab) open(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.url + path))
}

// await evaluates a script until it gives something true. Its arguments go in as JSON.
func await[T any](b *tab, script string, args ...any) T {
	b.t.Helper()
	for i, arg := range args {
		text, _ := json.Marshal(arg)
		args[i] = string(text)
	}
	script = fmt.Sprintf(script, args...)
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	for {
		// It fails between two pages too.
		value, err := chromedp.Run(ctx, chromedp.Evaluate[*T]("document.readyState == 'complete' && ("+script+") || null"))
		if err == nil && value != nil {
			return *value
		}
		select {
		case <-time.After(25 * time.Millisecond):
		case <-ctx.Done():
			shown, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("location.href + '\\n' + document.body.innerText"))
			b.t.Fatalf("waited in vain for %s (%v) at %.3000s", script, err, shown)
		}
	}
}

func (b *tab) holds(script string, args ...any) {
	b.t.Helper()
	await[bool](b, "!!("+script+")", args...)
}

const withText = `[...document.querySelectorAll(%s)].find(e => e.checkVisibility({visibilityProperty: true}) && %s.every(text => e.innerText.replace(/\s+/g, ' ').includes(text)))`

// sees waits for an element that shows all of some texts.
func (b *tab) sees(selector string, texts ...string) {
	b.t.Helper()
	b.holds(withText, selector, append([]string{}, texts...))
}

// click uses the mouse, so the element must not be covered.
func (b *tab) click(selector string, texts ...string) {
	b.t.Helper()
	at := await[[2]float64](b, `(e => {
		if (!e || e.disabled) return;
		e.scrollIntoView({block: 'center', inline: 'center'});
		const box = e.getBoundingClientRect(), at = [box.x + box.width / 2, box.y + box.height / 2];
		return e.contains(document.elementFromPoint(...at)) && at;
	})(`+withText+`)`, selector, append([]string{}, texts...))
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

func (b *tab) press(keys string, modifiers ...chromedp.Modifier) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys, chromedp.KeyModifiers(modifiers...)))
}

// fill replaces an input's text.
func (b *tab) fill(selector, text string) {
	b.t.Helper()
	b.holds(`(e => e && (e.focus(), e.select(), true))(document.querySelector(%s))`, selector)
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	must(b.t, err)
}

// confirm answers the dialog, and waits for the notice that follows.
func (b *tab) confirm(label, notice string) {
	b.t.Helper()
	b.click("#confirm", label)
	b.told(notice)
}

// told waits for a notice and dismisses it, and then for the page that shows the outcome.
func (b *tab) told(notice string) {
	b.t.Helper()
	b.sees("#notices .notice", notice)
	b.holds(`!document.querySelector('dialog[open], #refresher.htmx-request') && (document.querySelector('#notices button')?.click(), true)`)
}

func (b *tab) signIn(token string) {
	b.t.Helper()
	b.open("/sign-in")
	b.fill("#token", token)
	b.press("\r")
	b.holds(`!location.pathname.startsWith('/sign-in')`)
}

func (p *project) signInPath(s *server) string {
	return strings.TrimPrefix(strings.TrimSpace(p.run(0, "monitor")), s.url)
}
