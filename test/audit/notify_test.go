package audit

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"porta/internal/audit"
	"porta/test/rig"
	"porta/test/served"
)

// signedWith checks a signature as the Standard Webhooks specification describes it.
func (d delivery) signedWith(key []byte) bool {
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", d.header.Get("webhook-id"), d.header.Get("webhook-timestamp"), d.body)
	return d.header.Get("webhook-signature") == "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func drained(w *rig.World) {
	w.Helper()
	w.Eventually("the outbox is empty", func() bool { return w.Porta("notify", "--json").OK().Line() == "[]" })
}

const refunds = `
[tools.refund]
args    = { cents = "int" }
command = ["/bin/true"]
budgets = [{ sum = "args.cents", max = 100, per = "day", by = "account" }]

[profiles.billing]
tools = ["refund"]
`

func TestEachTroubleRaisesOneAlert(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ alerts, want string }{
		"by default":            {"", "A-1 refusals, A-2 quota, A-3 limit, A-5 budget"},
		"control: no threshold": {"[alerts]\nrefusals = \"none\"\n", "A-2 quota, A-3 limit, A-5 budget"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t)
			hook := newWebhook(w)
			g := helpDesk(w, served.NoLimits+refunds+c.alerts+hook.table("alert"))
			for range 2 { // The window outlasts a process.
				prying, greedy, wordy, clumsy := g.Open("A-1", "customer"), g.Open("A-2", "customer"), g.Open("A-3", "customer"), g.Open("A-4", "customer")
				spender := g.Open("A-5", "billing")
				for range 12 {
					spender.Call("refund", served.Object{"cents": 101}).Is("refused", "budget")
					prying.Call("reboot_router", router("R-9")).Is("refused")
					greedy.Call("open_ticket", ticket("more"))
					wordy.Turn(strings.Repeat("a", 9000)).Is(413)
				}
				clumsy.Call("reboot_router", router("R-9")).Is("refused")
				g.Stop()
				g = g.Replica()
			}
			drained(w)
			var got []string
			for _, notice := range hook.notices(w, 1) {
				got = append(got, fmt.Sprint(notice.Account, " ", notice.Alert))
			}
			if slices.Sort(got); strings.Join(got, ", ") != c.want || len(logged(w, "--event", "alert")) != len(got) {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestARunAndItsRequestAreToldWithNoDaemon(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	hook, control := newWebhook(w), newWebhook(w)
	tool, _ := w.MailTool()
	w.Trust(tool + hook.table("request.waiting", "request.ended", "run.ended") + control.table("alert"))
	run := w.Start(w.Command("porta", "run", "--", "sh", "-c",
		`porta wait "$(porta call send_mail to=team@example.com subject=confidential body=confidential)"`))
	waiting := hook.notices(w, 1)[0] // While the run goes on.
	w.Porta("deny", waiting.Request, "--reason", "confidential").OK()
	run().Exits(1)

	var got []string
	for _, notice := range hook.notices(w, 3) {
		got = append(got, fmt.Sprint(notice.Topic, ":", notice.State))
	}
	if slices.Sort(got); strings.Join(got, " ") != "request.ended:denied request.waiting:waiting run.ended:" || len(control.attempts()) > 0 {
		t.Errorf("got %s, and the control %v", got, control.attempts())
	}
	key := func(h *webhook) []byte {
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(w.Porta("notify", "secret", h.url).OK().Line(), "whsec_"))
		w.Must(err)
		return key
	}
	own, others := key(hook), key(control)
	for _, d := range hook.accepted() {
		if !d.signedWith(own) || d.signedWith(others) || strings.Contains(d.body, "confidential") || strings.Contains(d.body, "team@") {
			t.Errorf("%v", d)
		}
	}
	w.Porta("notify", "secret").Exits(2)
}

func TestADeadReceiverHoldsUpNoCommandAndNoOtherReceiver(t *testing.T) {
	t.Parallel()
	for name, status := range map[string]int64{"silent": silent, "failing": 503, "redirecting": 307} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t)
			dead, live := newWebhook(w), newWebhook(w)
			dead.status.Store(status)
			w.Trust(dead.table("request.waiting") + live.table("request.waiting"))
			w.Porta("ask", "well?").Omits("private-path")
			live.notices(w, 1)
			if status != silent {
				w.Porta("notify").OK().Says(fmt.Sprint(status)).Omits("private-path")
			}

			dead.status.Store(200)
			drained(w)
			dead.notices(w, 1)
			attempts := dead.attempts()
			if id := attempts[0].header.Get("webhook-id"); len(attempts) < 2 || id != attempts[len(attempts)-1].header.Get("webhook-id") {
				t.Errorf("attempts: %v", attempts)
			}
		})
	}
}

func TestARunWaitsForASlowReceiverAndLeavesNoProcess(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	slow := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(2500 * time.Millisecond) }))
	t.Cleanup(slow.Close)
	failing := newWebhook(w)
	failing.status.Store(503)
	w.Trust(failing.table("run.ended") + fmt.Sprintf("[[notify]]\non = ['run.ended']\nwebhook = %q\n", slow.URL))
	w.Porta("run", "--", "true").OK().Says("has not taken its notices: it answered 503").Omits(slow.Listener.Addr().String())
	folders, err := filepath.Glob("/proc/[0-9]*/cwd")
	w.Must(err)
	for _, link := range folders {
		if folder, _ := os.Readlink(link); folder == w.State() || folder == w.Path(".") {
			t.Errorf("%s is %s", link, folder)
		}
	}
	w.Porta("notify").OK().Says("503").Omits(slow.Listener.Addr().String())
}

func TestACrashLosesNoNotice(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	hook := newWebhook(w)
	hook.status.Store(silent)
	g := helpDesk(w, hook.table("request.waiting"))
	asked := g.Open("A-1", "customer").Call("reboot_router", router("R-1")).Is("waiting")
	w.Eventually("it is being sent", func() bool { return len(hook.attempts()) > 0 })
	g.Kill()
	hook.status.Store(200)
	g.Replica()
	if got := hook.notices(w, 1)[0]; got.Request != asked.Request || got.Topic != audit.OnRequestWaiting || got.Approver != "customer" {
		t.Errorf("got %+v", got)
	}
}

func TestNtfyMailAndAnOwnSecret(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	hook, ntfy, mail := newWebhook(w), newWebhook(w), newMailServer(w)
	w.Env = append(w.Env, "WORD=sesame")
	const secret = "secret = { env = \"WORD\" }\n"
	table := func(keys string, args ...any) string {
		return "[[notify]]\non = [\"request.waiting\"]\n" + secret + fmt.Sprintf(keys, args...) + "\n"
	}
	const mailKeys = "mail = \"ops@example.com\"\nuser = \"porta\"\nsmtp = \"%s:%d\""
	w.Trust(hook.table("request.waiting") + secret + table("ntfy = %q", ntfy.url) + table(mailKeys, "127.0.0.1", mail.port))
	id := w.Porta("ask", "confidential?").Line()
	drained(w)

	if !hook.accepted()[0].signedWith([]byte("sesame")) {
		t.Error("the owner's secret did not sign")
	}
	push, letter := ntfy.accepted()[0], mail.accepted()[0]
	if push.header.Get("Authorization") != "Bearer sesame" || !strings.Contains(push.header.Get("Title"), id) || !strings.Contains(letter.body, "To: <ops@example.com>") {
		t.Errorf("got %v and %v", push, letter)
	}
	link := "http://localhost:8420/requests/" + id
	if push.header.Get("Click") != link || hook.notices(w, 1)[0].Link != link {
		t.Errorf("the links are %q and %q", push.header.Get("Click"), hook.notices(w, 1)[0].Link)
	}
	for _, body := range []string{push.body, letter.body} {
		if !strings.Contains(body, "porta show "+id) || !strings.Contains(body, link) || strings.Contains(body, "confidential") || strings.Contains(body, w.Workspace) {
			t.Errorf("got %s", body)
		}
	}
	w.Porta("notify", "test").OK()

	// The same server, under a name that porta does not take for this machine.
	w.Trust(table(mailKeys, "0.0.0.0", mail.port))
	w.Porta("notify", "test").Exits(1).Says("STARTTLS")
}

func TestMistakesInTheConfigurationAreNamed(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	const start = "[[notify]]\non = [\"alert\"]\n"
	for toml, want := range map[string]string{
		start: "exactly one of",
		start + "mail = \"a@example.com\"\nntfy = \"https://example.com/t\"":        "exactly one of",
		"[[notify]]\nmail = \"a@example.com\"":                                      "on is missing",
		"[[notify]]\non = [\"alerts\"]":                                             "request.waiting",
		start + "mail = \"a@example.com, b@example.com\"":                           "one plain mail address",
		start + "mail = \"a@example.com\"\nuser = \"u\"":                            "go together",
		start + "ntfy = \"https://example.com\"":                                    "no topic",
		start + "ntfy = \"http://example.com/t\"\nsecret = { env = \"T\" }":         "in the clear",
		start + "webhook = \"https://example.com\"\nsecret = { file = \"secret\" }": "agent's reach",
		"[log]\nkeep = \"90\"":                                                      "duration",
	} {
		w.Write("porta.toml", toml)
		w.Porta("check").Exits(2).Says(want)
	}
	w.Write("porta.toml", start+"webhook = \"https://example.com/hook?k=1\"\n[log]\nkeep = \"1d\"\ntext = true")
	w.Porta("trust", "--yes").OK().Says("https://example.com/hook?k=1 is told of alert", "deleted after 1d", "text of conversations")
}
