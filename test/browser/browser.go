// Package browser uses porta's pages as a person would, in headless Chromium. A test
// package has one browser, which ends with the rig's namespaces.
package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/webauthn"
	"github.com/chromedp/chromedp"

	"porta/test/rig"
)

// patience is how long a busy machine could need for one step.
const patience = 90 * time.Second

var chromium = sync.OnceValues(func() (context.Context, error) {
	home, err := os.MkdirTemp("", "chromium")
	if err != nil {
		return nil, err
	}
	// Its own sandbox cannot be put up as root. The rig's stands around it.
	allocator, _ := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.NoSandbox, chromedp.DisableGPU, chromedp.Flag("hide-scrollbars", true), chromedp.Flag("no-proxy-server", true),
		chromedp.WSURLReadTimeout(patience), chromedp.Env("HOME="+home))...)
	ctx, _ := chromedp.NewContext(allocator)
	return ctx, chromedp.Do(ctx)
})

// Tab is one tab of a browser. Each method ends the test if it cannot do what it says.
type Tab struct {
	*rig.World
	// Base is what Go puts before a path.
	Base string
	// Status is that of the page that was last loaded by Go or Follow.
	Status int

	ctx context.Context
}

// New opens a tab with cookies and storage of its own, at the size of a phone.
// An uncaught exception or a breach of the content security policy in it fails the test.
func New(w *rig.World, base string) *Tab {
	w.Helper()
	rig.Need(w, "chromium")
	ctx, err := chromium()
	w.Must(err)
	return open(ctx, w, base, chromedp.WithNewBrowserContext())
}

// Another opens a second tab of the same person's.
func (t *Tab) Another() *Tab { return open(t.ctx, t.World, t.Base) }

func open(parent context.Context, w *rig.World, base string, options ...chromedp.ContextOption) *Tab {
	w.Helper()
	ctx, closeTab := chromedp.NewContext(parent, options...)
	w.Must(chromedp.Do(ctx))
	var listening sync.WaitGroup
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for m, err := range messages {
			if err == nil && (m.Type == chromedp.ConsoleException || strings.Contains(m.Text, "Content Security Policy")) {
				w.Errorf("%s: %s", m.URL, m.Text)
			}
		}
	})
	w.Cleanup(func() { closeTab(); listening.Wait() })
	t := &Tab{World: w, Base: base, ctx: ctx}
	Call(t, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	t.Screen(Phone, Light)
	return t
}

// Run runs one of chromedp's actions.
func Run[T any](t *Tab, action chromedp.Action[T]) T {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	t.must(err)
	return result
}

// Call sends one command of the DevTools protocol.
func Call[P, R any](t *Tab, command cdp.Command[P, R], params P) R {
	t.Helper()
	return Run(t, func(ctx context.Context, _ *chromedp.Target) (R, error) { return chromedp.Call(ctx, command, params) })
}

// Eval returns the value of a script, or of its promise. Each %s in it is an argument, as JSON.
func Eval[T any](t *Tab, script string, args ...any) T {
	t.Helper()
	return Run(t, evaluate[T](script, args...))
}

func evaluate[T any](script string, args ...any) chromedp.Action[T] {
	for i, arg := range args {
		args[i], _ = json.Marshal(arg) // A script with a gap fails.
	}
	if len(args) > 0 {
		script = fmt.Sprintf(script, args...)
	}
	return chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise)
}

func (t *Tab) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v; the page says:\n%.3000s", err, t.textNow())
	}
}

// textNow is "" while no page is there to ask.
func (t *Tab) textNow() string {
	ctx, cancel := context.WithTimeout(t.ctx, 10*time.Second)
	defer cancel()
	text, _ := chromedp.Run(ctx, evaluate[string](`document.readyState === "complete" ? document.body.innerText : ""`))
	return text
}

func (t *Tab) load(step chromedp.Action[chromedp.Void]) *Tab {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.ctx, patience)
	defer cancel()
	response, err := chromedp.RunResponse(ctx, step)
	t.must(err)
	t.Status = int(response.Status)
	return t
}

// Go loads an address, or a path under Base.
func (t *Tab) Go(address string) *Tab {
	t.Helper()
	if strings.HasPrefix(address, "/") {
		address = t.Base + address
	}
	return t.load(chromedp.Navigate(address))
}

// Click clicks the middle of the first element that a CSS selector finds.
func (t *Tab) Click(selector string) *Tab {
	t.Helper()
	Run(t, t.click(selector))
	return t
}

// Follow is Click for something that loads a page, and waits for that.
func (t *Tab) Follow(selector string) *Tab {
	t.Helper()
	return t.load(t.click(selector))
}

func (t *Tab) click(selector string) chromedp.Action[chromedp.Void] {
	t.Helper()
	at := Eval[[2]float64](t, `{
		const element = document.querySelector(%s);
		element.scrollIntoView({ block: "center" });
		const box = element.getClientRects()[0];
		[box.x + box.width / 2, box.y + box.height / 2];
	}`, selector)
	return chromedp.MouseClickXY(at[0], at[1])
}

// Fill puts text into a field.
func (t *Tab) Fill(selector, text string) *Tab {
	t.Helper()
	Call(t.Click(selector), input.InsertText, input.InsertTextParams{Text: text})
	return t
}

// Press presses keys: "\t" is Tab, and "\r" is Enter.
func (t *Tab) Press(keys string) *Tab {
	t.Helper()
	Run(t, chromedp.KeyEvent(keys))
	return t
}

// TabTo presses Tab until the focus, which must show, is on what a selector finds.
func (t *Tab) TabTo(selector string) *Tab {
	t.Helper()
	for range 100 {
		if Eval[bool](t.Press("\t"), `document.activeElement.matches(%s) && getComputedStyle(document.activeElement).outlineStyle !== "none"`, selector) {
			return t
		}
	}
	t.Fatalf("the keyboard does not reach %s", selector)
	return t
}

// Text returns what the page says.
func (t *Tab) Text() string { return Eval[string](t, "document.body.innerText") }

// Texts returns what each element says that a selector finds.
func (t *Tab) Texts(selector string) []string {
	t.Helper()
	return Eval[[]string](t, "[...document.querySelectorAll(%s)].map((element) => element.textContent.trim())", selector)
}

// Path returns the page's path and query.
func (t *Tab) Path() string { return Eval[string](t, "location.pathname + location.search") }

// Says waits until the page, or one that it leads to by itself, says each text.
func (t *Tab) Says(texts ...string) *Tab {
	t.Helper()
	deadline := time.Now().Add(patience / 3)
	for _, text := range texts {
		for !strings.Contains(t.textNow(), text) {
			if time.Sleep(50 * time.Millisecond); time.Now().After(deadline) {
				t.must(fmt.Errorf("nowhere is %q", text))
			}
		}
	}
	return t
}

// Omits ends the test if the page says any of the texts.
func (t *Tab) Omits(texts ...string) *Tab {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(t.Text(), text) {
			t.must(fmt.Errorf("%q is shown", text))
		}
	}
	return t
}

// AddAuthenticator gives the tab a device that keeps passkeys, and whose holder always consents.
func (t *Tab) AddAuthenticator() webauthn.AuthenticatorID {
	t.Helper()
	Call(t, webauthn.Enable, webauthn.EnableParams{})
	return Call(t, webauthn.AddVirtualAuthenticator, webauthn.AddVirtualAuthenticatorParams{Options: &webauthn.VirtualAuthenticatorOptions{
		Protocol: webauthn.AuthenticatorProtocolCtap2, Transport: webauthn.AuthenticatorTransportInternal,
		HasResidentKey: true, HasUserVerification: true, IsUserVerified: true, AutomaticPresenceSimulation: true,
	}}).AuthenticatorID
}
