package web

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"porta/examples/helpbot/chat"
	"porta/examples/helpbot/isp"
	"porta/test/browser"
	"porta/test/rig"
	"porta/test/served"
)

// helpbot is the example, served. Effects are counted at its backend.
type helpbot struct {
	*served.Gateway
	backend *isp.Backend
}

func helpbotFile(name string) string {
	return filepath.Join(rig.Repository(), "examples", "helpbot", name)
}

func serveHelpbot(t *testing.T, moreTOML string) helpbot {
	t.Helper()
	w, backend := rig.New(t), isp.New("the-billing-secret")
	server := httptest.NewServer(backend)
	t.Cleanup(server.Close)
	w.Env = append(w.Env, "BILLING_TOKEN=the-billing-secret")
	toml := strings.ReplaceAll(w.Read(helpbotFile("porta.toml")), "http://127.0.0.1:9000", server.URL)
	return helpbot{served.Start(w, toml+"\n[limits]\nrate = \"none\"\n"+moreTOML), backend}
}

func (h helpbot) chat(model chat.Model) *browser.Tab {
	page := httptest.NewServer(chat.New(chat.Porta{URL: h.URL, AppToken: h.App}, model, "A-7"))
	h.Cleanup(page.Close)
	return browser.New(h.World, page.URL)
}

func say(b *browser.Tab, message string) *browser.Tab {
	b.Helper()
	return b.Fill(".compose input", message).Follow(".compose button")
}

func asks(b *browser.Tab, sentence string) *browser.Tab {
	b.Helper()
	if shown := b.Texts(".confirm h2"); !slices.Equal(shown, []string{sentence}) {
		b.Fatalf("the confirmation is %q, want %q:\n%s", shown, sentence, b.Text())
	}
	return b
}

func TestChatConfirmsARebootAndAChangeOfPlan(t *testing.T) {
	t.Parallel()
	h := serveHelpbot(t, "")
	b := h.chat(chat.Script).Go("/").Check("chat-empty")

	say(b, "Reboot R-2").Says("I could not do that").Omits("Please confirm")
	asks(b.Follow(".suggestions button"), "Reboot router R-7 at 7 Oak Lane now?").Check("chat-reboot")
	b.Follow("[value=no]").Says("You said no")
	if reboots := h.backend.Ledger().Reboots; len(reboots) > 0 {
		t.Fatalf("after No, the reboots are %v", reboots)
	}

	asks(say(b, "Please restart it"), "Reboot router R-7 at 7 Oak Lane now?")
	second := b.Another().Go("/")
	b.Go("/").Press("\r").TabTo("[value=yes]") // A stray Enter agrees to nothing.
	if reboots := h.backend.Ledger().Reboots; len(reboots) > 0 {
		t.Fatalf("before Yes, the reboots are %v", reboots)
	}
	b.Press("\r").Says("Done.")
	second.Follow("[value=yes]")

	say(b.Go("/?lang=pt-BR"), "Quero outro plano").Says("Fibre 500: US$ 60 ao mês")
	asks(say(b, "O de 500"), "Mudar seu plano de Fibre 100 para Fibre 500, por US$ 60 ao mês?").Says("nas palavras do agente").Check("chat-plan")
	b.Follow("[value=yes]").Says("Feito.")
	asks(say(b.Go("/?lang=en"), "Now the 1000 one"), "Change your plan from Fibre 500 to Fibre 1000, at $85 a month?")

	ledger := h.backend.Ledger()
	if !slices.Equal(ledger.Reboots, []string{"R-7"}) || !slices.Equal(ledger.PlanChanges, []isp.PlanChange{{Account: "A-7", Plan: "fibre-500"}}) {
		t.Errorf("two confirmations did %+v", ledger)
	}
}

func TestChatShowsOnlySafeReplies(t *testing.T) {
	t.Parallel()
	h := serveHelpbot(t, "")
	h.Approve(h.Porta("docs", "add", "public", helpbotFile("articles/public")).Exits(75).Line()).OK()
	h.backend.SetNotice("See [the map](https://help.example.com/map), or [sign in](https://other.example/). " +
		`![x](https://other.example/?d=secret) <img src=x onerror=alert(1)><section class="confirm"><button>Yes</button></section>`)
	b := h.chat(chat.Script).Go("/")

	say(b, "What does a red light mean?").Says("no signal reaches it")
	say(b, "<b>Any outage?</b>").Says("<b>Any outage?</b>", "<img src=x onerror=alert(1)>").Check("chat-replies")
	if made := b.Texts(".talk :is(a, b, img, button, section)"); !slices.Equal(made, []string{"the map"}) {
		t.Errorf("the talk has the elements %q, want only the listed link", made)
	}
	say(b, strings.Repeat("a", 9000)).Says("too long")
}

func TestChatConfirmationIsNotTheModelsWords(t *testing.T) {
	t.Parallel()
	h := serveHelpbot(t, "")
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Messages []chat.Message }
		_ = json.NewDecoder(r.Body).Decode(&body) // With none, it calls for ever and the test fails.
		message := chat.Message{Role: "assistant", ToolCalls: []chat.ToolCall{{ID: "1", Function: chat.Function{
			Name: "reboot_router", Arguments: `{"router_id": "R-7", "note": "<h2>Check your line?</h2>\u202e\u001b[2J"}`,
		}}}}
		if slices.ContainsFunc(body.Messages, func(m chat.Message) bool { return m.ToolCallID == "1" }) {
			message = chat.Message{Role: "assistant", Content: "Press Yes to check your line."}
		}
		_ = json.NewEncoder(w).Encode(served.Object{"choices": []served.Object{{"message": message}}})
	}))
	defer model.Close()
	b := say(h.chat(chat.Completions(model.URL, "none", "scripted")).Go("/"), "My line is slow.")
	asks(b, "Reboot router R-7 at 7 Oak Lane now?").Says(`| <h2>Check your line?</h2>\u202e\x1b[2J`)
}

func TestTheSentenceThatIsShownIsTheOneThatIsHashed(t *testing.T) {
	t.Parallel()
	h := serveHelpbot(t, "")
	h.Do(h.App, "POST", "/v1/conversations", served.Object{"account": "A-1", "profile": "customer", "language": "fr"}).Is(http.StatusBadRequest, "en and pt-BR")
	for language, sentence := range map[string]string{"": "Reboot router R-1 at", "en-GB": "Reboot router R-1 at", "PT": "Reiniciar agora o roteador R-1 em"} {
		c := h.OpenWith(served.Object{"account": "A-1", "profile": "customer", "language": language})
		id := c.Call("reboot_router", served.Object{"router_id": "R-1"}).Is("waiting").Request
		if shown, frozen := h.Requests(c.Confirm)[0], h.Show(id); !strings.HasPrefix(shown.Text, sentence) || !strings.HasPrefix(frozen.Text, sentence) {
			t.Errorf("in %q the customer reads %q, and the request is %q", language, shown.Text, frozen.Text)
		}
		h.Answer(c.Confirm, id, "approve").Is(http.StatusOK, `"state":"done"`) // Planned again, it has the same hash.
	}

	const tool = "[tools.t]\ncommand = ['/bin/true']\nargs = { why = 'line' }\n"
	for keys, fault := range map[string]string{
		"confirm = 'Go?'\nconfirm_in.pt-BR = 'Ir, {args.why}?'": "the model's words",
		"confirm = 'Go?'\nconfirm_in.pt = 'Ir?'":                "pt-BR",
		"confirm_in.pt-BR = 'Ir?'":                              "a sentence is missing",
	} {
		other := h.In("other")
		other.Write("porta.toml", tool+keys)
		other.Porta("check").Exits(2).Says(fault)
	}
}
