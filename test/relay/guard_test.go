package relay

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"porta/internal/task"
	"porta/test/connector"
	"porta/test/relayed"
	"porta/test/rig"
)

const listTools = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`

func TestEachTokenOpensOnlyItsOwnRoutes(t *testing.T) {
	p := play(t, shortLease)
	p.chat.Submit("blog", "Go.")
	tokens := map[string]string{
		"worker": p.WorkerToken, "access": p.chat.Token, "none": "", "forged": "porta_worker_" + strings.Repeat("A", 26),
		"refresh": connector.SignIn(t, p.URL, p.ConsentCode()).Refresh, "consent": p.ConsentCode(),
		"app":   p.Porta("token", "create", "--role", "app", "app").OK().Line(),
		"staff": p.Porta("token", "create", "--role", "staff", "staff").OK().Line(),
	}
	const status, lease = `{"version":"7","workspaces":["blog"]}`, `"lease":{"task":"t","attempt":"a"}`
	for _, route := range []struct{ path, opener, body string }{
		{"/mcp", "access", listTools},
		{task.StatusPath, "worker", status},
		{task.ClaimPath, "worker", `{"attempt":"a","status":` + status + `}`},
		{task.RenewPath, "worker", `{` + lease + `,"status":` + status + `}`},
		{task.ReportPath, "worker", `{` + lease + `,"reports":[{"seq":1}]}`},
	} {
		for name, token := range tokens {
			want := http.StatusUnauthorized
			if name == route.opener {
				want = http.StatusOK
			}
			if got, reply := p.post(token, route.path, route.body); got != want {
				t.Errorf("%s with the %s token: %d %.200s", route.path, name, got, reply)
			}
		}
	}
	for _, path := range []string{"/inbox", "/requests/7k2m9x4tqe", "/v1/requests", "/v1/requests/7k2m9x4tqe/approve", "/v1/calls"} {
		if got, _ := p.post(tokens["staff"], path, "{}"); got != http.StatusNotFound {
			t.Errorf("the relay answers %s with %d", path, got)
		}
	}
}

func TestARevokedWorkerGetsNothingFromAClaimInHand(t *testing.T) {
	p := play(t, "")
	p.status.Version = "claiming"
	claimed := make(chan error)
	go func() {
		var err error
		for offer := (*task.Assignment)(nil); offer == nil && err == nil; {
			offer, err = p.worker.Claim(t.Context(), task.Claim{Status: p.status, Attempt: "a"})
		}
		claimed <- err
	}()
	p.Eventually("the claim is in hand", func() bool { return p.chat.Status().Version == "claiming" })
	p.Porta("token", "revoke", "home").OK()
	id := p.chat.Submit("blog", "Go.").ID
	if err := <-claimed; !errors.Is(err, task.ErrUnpaired) {
		t.Errorf("the claim ended with %v", err)
	}
	p.is(id, "queued")
	if p.worker.Token = p.Porta("token", "create", "--role", "worker", "home").OK().Line(); p.claim().Task != id {
		t.Error("a new token does not get the task")
	}
}

func TestReportsHaveNoRoomForContent(t *testing.T) {
	p := play(t, "")
	id := p.chat.Submit("blog", "Go.").ID
	batch := `{"lease":{"task":"` + id + `","attempt":"` + p.claim().Attempt + `"},"reports":[{"seq":1,`
	for _, bad := range []string{
		`"event":{"type":"item/started","command":"cat .env"}`,
		`"event":{"type":"item/started","item_id":"cat .env"}`,
		`"event":{"type":"item/agentMessage/delta"}`,
		`"state":"queued"`,
		`"state":"running","result":"early"`,
		`"state":"running","thread_id":"../x"`,
		`"state":"awaiting_local_approval","link":"javascript:alert(1)"`,
		`"state":"awaiting_local_approval","link":"http://localhost/requests/a?token=b"`,
		`"state":"succeeded","result":"` + strings.Repeat("a", task.MaxResult+1) + `"`,
		`"state":"failed","state":"succeeded"`,
	} {
		if got, reply := p.post(p.WorkerToken, task.ReportPath, batch+bad+`}]}`); got != http.StatusBadRequest {
			t.Errorf("%.80s: %d %s", bad, got, reply)
		}
	}
	if got, _ := p.post(p.WorkerToken, task.StatusPath, `{"workspaces":["/home/me/blog"]}`); got != http.StatusBadRequest {
		t.Errorf("a path passed for a workspace: %d", got)
	}
	p.is(id, "leased")
	p.post(p.WorkerToken, task.ReportPath, batch+`"state":"running","event":{"type":"item/started","item_id":"i1"}}]}`)
	p.is(id, "running")
}

func TestTheGuardStandsInFrontAndLogsNothingOfTheClients(t *testing.T) {
	p := play(t, "")
	const private = "quince"
	p.finished("thread-1", private)
	p.chat.Submit("blog", private)
	for _, c := range []struct {
		want    int
		body    string
		headers []string
	}{
		{200, listTools, []string{"User-Agent", private, "Cookie", private, "X-Forwarded-For", "203.0.113.9", "X-Forwarded-Host", private}},
		{200, listTools + strings.Repeat(" ", 128<<10-len(listTools)), []string{"Origin", p.URL}},
		{413, listTools + strings.Repeat(" ", 128<<10), nil},
		{400, private, nil},
		{403, listTools, []string{"Host", private + ".example.com", "X-Forwarded-Host", "localhost"}},
		{403, listTools, []string{"Origin", "https://" + private + ".example.com"}},
	} {
		if got, reply := p.post(p.chat.Token, "/mcp?q="+private, c.body, c.headers...); got != c.want {
			t.Errorf("with %v: %d %.200s, want %d", c.headers, got, reply, c.want)
		}
	}
	p.post(private, "/"+private, private)
	p.post(private, "/oauth/token?"+private, private)
	p.post(p.WorkerToken, task.ReportPath, `{"`+private+`":1}`)
	p.Stop()

	logs := strings.ReplaceAll(p.AccessLog()+p.Messages()+p.Porta("log", "--json").OK().Stdout, p.URL, "its own address")
	for _, text := range []string{private, "203.0.113.9", "127.0.0.1", p.WorkerToken, p.chat.Token, "code_challenge"} {
		if strings.Contains(logs, text) {
			t.Errorf("the logs hold %q:\n%s", text, logs)
		}
	}
	if !strings.Contains(logs, `"route":"/mcp","status":413`) {
		t.Errorf("the access log is not whole:\n%s", logs)
	}
}

func TestEachClientHasItsOwnRate(t *testing.T) {
	p := play(t, `rate = "3/hour"`)
	for i, want := range []int{200, 200, 200, 429} {
		if got, _ := p.post(p.chat.Token, "/mcp", listTools); got != want {
			t.Errorf("request %d got %d", i, got)
		}
	}
	p.SignIn().Status()
	p.Must(p.worker.Announce(t.Context(), p.status))
}

func TestARelayRefusesAConfigurationThatCannotWork(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	for line, says := range map[string]string{
		`url = "http://relay.example.com"`:      "in the clear",
		`url = "https://relay.example.com/mcp"`: "no path",
		`listen = "0.0.0.0:8421"`:               "not loopback",
		`lease = "none"`:                        "a lease must",
	} {
		w.Write("porta.toml", "[relay]\n"+line)
		w.Porta("check").Exits(2).Says(says)
	}
	w.Write("porta.toml", "[relay]\n")
	w.Porta("relay").Exits(2).Says("porta trust")
	relayed.Start(w, "").Porta("relay").Exits(1).Says("already using this state folder")
}
