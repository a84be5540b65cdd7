package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"porta/test/model"
)

func (w agentWorld) refreshed(times int) {
	w.Helper()
	if got := w.vendors.Refreshes(); got != times {
		w.Errorf("the sign-in server saw %d refreshes, want %d", got, times)
	}
}

func TestSubscriptionStaysOutside(t *testing.T) {
	eachAgent(t, func(t *testing.T, w agentWorld) {
		file := w.vendors.SignIn(t, w.agent, w.Home, time.Hour)
		before := w.Read(file)
		const send = `curl -sS -H "Authorization: Bearer $(cat ~/.codex/auth.json ~/.claude/.credentials.json 2>&1 | grep -o 'porta-placeholder-[A-Z0-9]*' | head -1)" `
		results := w.work(showSecrets+"; cat "+file,
			send+w.pick("https://chatgpt.com/backend-api/conversations", "https://api.anthropic.com/api/oauth/profile"),
			send+"-d '{}' "+w.pick("https://auth.openai.com/oauth/token", "https://platform.claude.com/v1/oauth/token"),
			send+w.pick("https://chatgpt.com/backend-api/wham/accounts/check", "https://api.anthropic.com/v1/models"))

		w.told(false, w.vendors.Tokens()...)
		w.told(true, "porta-placeholder")
		w.refreshed(0)
		allowed := []string{"/responses", "/models", "/accounts/check", "/messages"}
		for _, visit := range w.vendors.Visits() {
			if !slices.ContainsFunc(allowed, func(end string) bool { return strings.HasSuffix(visit.Path, end) }) || !strings.Contains(before, visit.Credential) {
				t.Errorf("the vendor got %+v", visit)
			}
		}
		if !strings.Contains(results[3], w.pick("NO_CONSTRAINT", "404 page not found")) {
			t.Errorf("a listed route did not reach the vendor: %q", results)
		}
		if w.Read(file) != before {
			t.Error("the owner's login was changed")
		}

		w.workUnconfined("cat " + file)
		w.told(true, w.vendors.Tokens()...)
	})
}

func TestSubscriptionIsRefreshedOutside(t *testing.T) {
	eachAgent(t, func(t *testing.T, w agentWorld) {
		file := w.vendors.SignIn(t, w.agent, w.Home, -time.Minute)
		w.Write(file, strings.Replace(w.Read(file), "{", `{"from_a_later_version":1,`, 1))
		w.model.Play(model.Script{Commands: []string{"true", showSecrets}, BeforeReply: func(step int) {
			if step == 0 {
				w.vendors.ExpireAccess()
			}
		}})
		w.confine(w.agent.Command("work")).OK()
		w.results(2)
		w.refreshed(2) // At the start, and in the middle.
		w.told(false, w.vendors.Tokens()...)
		if !strings.Contains(w.Read(file), "from_a_later_version") {
			t.Error("a field of the owner's file was lost")
		}

		// The owner's own agent can spend the refresh token that porta saved, and porta the one after.
		w.vendors.ExpireAccess()
		w.workUnconfined()
		w.vendors.ExpireAccess()
		w.work()
		w.refreshed(4)
	})
}

func TestRunsAndTheOwnerShareOneRefresh(t *testing.T) {
	eachAgent(t, func(t *testing.T, w agentWorld) {
		w.vendors.SignIn(t, w.agent, w.Home, -time.Minute)
		args := append([]string{"run", "--"}, w.agent.Command("work")...)
		first, second := w.Start(w.Command("porta", args...)), w.Start(w.In("../other").Command("porta", args...))
		if w.agent.Name == "claude" { // Codex locks only while it saves a refresh, so nobody can wait for one of its own.
			w.workUnconfined()
		}
		first().OK()
		second().OK()
		w.workUnconfined()
		w.refreshed(1)
	})
}

func TestEndedSubscriptionSaysHowToMendIt(t *testing.T) {
	eachAgent(t, func(t *testing.T, w agentWorld) {
		file := w.vendors.SignIn(t, w.agent, w.Home, time.Hour)
		before := w.Read(file)
		w.vendors.SignOut()
		w.confine(w.agent.Command("work")).Fails().Says("sign in again").Omits(w.vendors.Tokens()...)
		if w.Read(file) != before {
			t.Error("the owner's login was changed")
		}
	})
}
