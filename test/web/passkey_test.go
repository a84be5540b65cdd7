package web

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/webauthn"

	"porta/test/browser"
	"porta/test/rig"
	"porta/test/served"
)

// mailroom is a server whose owner's one tool sends mail.
type mailroom struct {
	*served.Gateway
	toml, outbox string
}

func newMailroom(t *testing.T) mailroom {
	t.Helper()
	w := rig.New(t)
	tool, outbox := w.MailTool()
	w.Write(outbox, "")
	return mailroom{served.Start(w, tool), tool, outbox}
}

// ask makes a request, and returns its id.
func (m mailroom) ask(subject string) string {
	m.Helper()
	return m.Porta("call", "send_mail", "to=team@example.com", "subject="+subject, "body=Hello").Exits(75).Line()
}

// holds ends the test unless a request is in a state, and that many mails have left in all.
func (m mailroom) holds(id, state string, sent int) {
	m.Helper()
	if got, mails := m.Show(id).State, strings.Count(m.Read(m.outbox), "Subject:"); got != state || mails != sent {
		m.Fatalf("the request is %s and %d mails have left, want %s and %d", got, mails, state, sent)
	}
}

// leaveOpen opens a request's page, and keeps it from noticing any change, as in a phone that has slept.
func leaveOpen(b *browser.Tab, id string) *browser.Tab {
	b.Helper()
	browser.Eval[bool](b.Go("/requests/"+id), `document.querySelectorAll("[data-live]").forEach((part) => part.remove()), true`)
	return b
}

func TestTheOwnerEnrolsFromThePrintedLinkAndSignsAnApproval(t *testing.T) {
	t.Parallel()
	m := newMailroom(t)
	m.Eventually("the link and its QR code are printed", func() bool { return strings.Contains(m.Messages(), "█▀") })
	link, id := regexp.MustCompile(`http://localhost:\d+/enrol#\w+`).FindString(m.Messages()), m.ask("Plans")

	b := browser.New(m.World, browser.Pages(m.Gateway))
	device := b.AddAuthenticator()
	b.Go(m.URL + "/requests/" + id).Says("The owner has no passkey yet").Omits("Plans").Check("signin-empty")
	b.Go(link).Says("Create your passkey").Follow("footer a").Says("Crie sua chave de acesso").Check("enrol-pt").Follow("footer a")
	b.TabTo("button").Press("\r").Says("team@example.com")
	b.Go("/account").Says("Answer any request", "localhost").Check("account-owner").Follow("main button").Says("Sign in with a passkey")

	b.Go(m.URL + "/requests/" + id).Omits("Plans").Follow("button").Says("Plans") // As from a notice.
	browser.Call(b, webauthn.SetUserVerified, webauthn.SetUserVerifiedParams{AuthenticatorID: device})
	b.Click("#approve").Says("No passkey answered")
	m.holds(id, "waiting", 0)
	browser.Call(b, webauthn.SetUserVerified, webauthn.SetUserVerifiedParams{AuthenticatorID: device, IsUserVerified: true})
	b.Follow("#approve")
	m.holds(id, "done", 1)

	passkeys := rig.Decode[[]struct{ ID string }](m.Porta("passkey", "list", "--json").OK())
	m.Porta("log", "--request", id, "--json").OK().Says(`"by":"owner (passkey ` + passkeys[0].ID + `)"`)
	m.Porta("log").OK().Says("passkey.enrolled", "session.began", "session.ended").Omits(link[strings.Index(link, "#")+1:])

	m.Porta("passkey", "remove", "laptop").Exits(1).Says("there is no passkey")
	m.Porta("passkey", "remove", passkeys[0].ID).OK()
	b.Go("/requests/" + id).Says("The owner has no passkey yet")
}

func TestAUsedLinkEnrolsNobody(t *testing.T) {
	t.Parallel()
	m := newMailroom(t)
	link := browser.Link(m.Gateway, "phone")
	first, second := browser.New(m.World, browser.Pages(m.Gateway)), browser.New(m.World, browser.Pages(m.Gateway))
	first.AddAuthenticator()
	second.AddAuthenticator()
	second.Go(link) // To open it uses nothing up.
	first.Go(link).Follow("button").Go("/account").Says("phone")

	second.Click("button").Says("This link has been used").Check("enrol-used")
	second.Go("/account").Says("Sign in with a passkey").Click("button").Says("No passkey answered")

	another := browser.Link(m.Gateway, "tablet")
	first.Go(another).Click("button").Says("already has a passkey")
	second.Go(another).Follow("button").Go("/account").Says("phone", "tablet")
	m.Porta("passkey", "list").OK().Says("phone", "tablet")
	m.Porta("signout", "owner").OK()
	first.Go("/account").Says("Sign in with a passkey")
}

func TestAStalePageAndASecondTabSignInVain(t *testing.T) {
	t.Parallel()
	m := newMailroom(t)
	b := browser.Owner(m.Gateway)

	denied := m.ask("Denied")
	leaveOpen(b, denied)
	m.Porta("deny", denied).OK()
	again := m.ask("Denied") // The same words, and so the same hash.
	b.Follow("#approve").Says("changed nothing")
	m.holds(denied, "denied", 0)
	m.holds(again, "waiting", 0)

	leaveOpen(b, again)
	m.Trust(strings.Replace(m.toml, `\n\n{args.body}`, `\nBcc: other@example.com\n\n{args.body}`, 1))
	m.Eventually("the new tool is in force", func() bool { return strings.Contains(m.Messages(), "reloaded") })
	b.Follow("#approve").Says("changed nothing")
	m.holds(again, "cancelled", 0)

	other, id := b.Another(), m.ask("Once")
	other.AddAuthenticator()
	leaveOpen(other.Go(browser.Link(m.Gateway)).Follow("button"), id)
	b.Go("/requests/" + id).Follow("#approve")
	m.holds(id, "done", 1)
	other.Follow("#approve").Says("changed nothing")
	m.holds(id, "done", 1)
}

type formReply struct {
	Status int
	Text   string
}

// sendForm posts fields from a tab's own page.
func sendForm(b *browser.Tab, path string, fields map[string]string) formReply {
	b.Helper()
	return browser.Eval[formReply](b, `fetch(%s, { method: "POST", body: new URLSearchParams(%s) }).then(async (r) => ({ status: r.status, text: await r.text() }))`, path, fields)
}

// formOfApproval presses Approve, and returns what the page would have sent.
func formOfApproval(b *browser.Tab, id string) map[string]string {
	b.Helper()
	browser.Eval[bool](leaveOpen(b, id), `window.sent = new Promise((resolve) => {
		HTMLFormElement.prototype.submit = function () { resolve(Object.fromEntries(new FormData(this))); };
	}), true`)
	return browser.Eval[map[string]string](b.Click("#approve"), "sent")
}

func TestAReplayedAssertionApprovesNothing(t *testing.T) {
	t.Parallel()
	m := newMailroom(t)
	b, id := browser.Owner(m.Gateway), m.ask("Plans")
	refused := func(id string, form map[string]string) {
		t.Helper()
		if reply := sendForm(b, "/requests/"+id+"/approve", form); reply.Status != http.StatusForbidden || !strings.Contains(reply.Text, "used up") {
			t.Fatalf("%+v", reply)
		}
	}

	// An assertion is accepted while nothing may execute, and so its request goes on waiting.
	spent := formOfApproval(b, id)
	m.Write("porta.toml", m.toml+"\n[log]\ntext = true\n")
	sendForm(b, "/requests/"+id+"/approve", spent)
	m.Trust(m.toml)
	refused(id, spent)
	m.holds(id, "waiting", 0)

	fresh := formOfApproval(b, id)
	sendForm(b, "/requests/"+id+"/approve", fresh)
	m.holds(id, "done", 1)

	twin := m.ask("Plans")
	if m.Show(twin).Hash != fresh["hash"] {
		t.Fatal("the twin has another hash, which would stop the replay by itself")
	}
	refused(twin, fresh)
	m.holds(twin, "waiting", 1)
}

func TestLoopbackGrantsNothing(t *testing.T) {
	t.Parallel()
	m := newMailroom(t)
	id := m.ask("Plans")
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	for route, want := range map[string]int{
		"GET /": 303, "GET /inbox": 303, "GET /requests/" + id: 303, "GET /runs": 303, "GET /desk": 303, "GET /log": 303, "GET /account": 303,
		"POST /requests/" + id + "/approve": 403, "POST /requests/" + id + "/deny": 403, "POST /approval/challenge": 403,
		"POST /enrol/challenge": 403, "POST /enrol": 403, "POST /signin": 403, "GET /signin": 200,
	} {
		method, path, _ := strings.Cut(route, " ")
		r, err := http.NewRequestWithContext(t.Context(), method, m.URL+path, http.NoBody)
		m.Must(err)
		r.URL.RawQuery = url.Values{"hash": {m.Show(id).Hash}}.Encode()
		r.Header.Set("Authorization", "Bearer "+m.Staff)
		reply, err := client.Do(r)
		m.Must(err)
		reply.Body.Close()
		if reply.StatusCode != want || !strings.Contains(reply.Header.Get("Content-Security-Policy"), "frame-ancestors 'none'") {
			t.Errorf("%s: %d, %v", route, reply.StatusCode, reply.Header)
		}
	}
	m.holds(id, "waiting", 0)
}
