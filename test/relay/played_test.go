package relay

import (
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"porta/internal/task"
	"porta/test/relayed"
	"porta/test/rig"
)

// played is a real relay, with a signed-in client and a worker that the test plays.
type played struct {
	*relayed.Relay
	chat   *relayed.Client
	worker task.Client
	status task.Status
}

func play(t *testing.T, toml string) *played {
	t.Helper()
	t.Parallel()
	r := relayed.Start(rig.New(t), toml)
	p := &played{r, r.SignIn(), task.Client{Relay: r.URL, Token: r.WorkerToken}, task.Status{Version: "7", Workspaces: []string{"blog", "shop"}}}
	p.Must(p.worker.Announce(t.Context(), p.status))
	return p
}

// claim takes the next task under a new attempt.
func (p *played) claim() task.Lease {
	p.Helper()
	lease := task.Lease{Attempt: rand.Text()}
	p.Eventually("a task is offered", func() bool {
		lease.Task = p.offered(lease.Attempt)
		return lease.Task != ""
	})
	return lease
}

// offered returns the id of the task that one claim gets, or "".
func (p *played) offered(attempt string) string {
	p.Helper()
	offer, err := p.worker.Claim(p.Context(), task.Claim{Status: p.status, Attempt: attempt})
	if p.Must(err); offer == nil {
		return ""
	}
	return offer.ID
}

func (p *played) report(lease task.Lease, reports ...task.Report) {
	p.Helper()
	p.Must(p.worker.Report(p.Context(), task.Batch{Lease: lease, Reports: reports}))
}

// finished submits a task, and has it succeed on a thread.
func (p *played) finished(thread, result string) relayed.Task {
	p.Helper()
	id := p.chat.Submit("blog", "Fix the typo.").ID
	p.report(p.claim(), task.Report{Seq: 1, State: task.Succeeded, ThreadID: thread, Result: result, Event: &task.Event{Type: task.TurnCompleted}})
	return p.chat.Await(id, "succeeded")
}

// refuses fails the test unless a call comes back as an error result that holds text.
func (p *played) refuses(text, tool string, args relayed.Args) {
	p.Helper()
	_, err := relayed.Try[any](p.chat, tool, args)
	if refusal, ok := errors.AsType[relayed.Refusal](err); !ok || !strings.Contains(string(refusal), text) || len(refusal) > 500 {
		p.Errorf("%s %.200v: got %.600v, want a short refusal that says %q", tool, args, err, text)
	}
}

// is fails the test unless the task is in a state.
func (p *played) is(id, state string) relayed.Task {
	p.Helper()
	got := p.chat.Get(id)
	if got.State != state {
		p.Fatalf("the task is not %s: %+v", state, got)
	}
	return got
}

// post sends a body, with headers as pairs of name and value.
func (p *played) post(token, path, body string, headers ...string) (status int, reply string) {
	p.Helper()
	r, err := http.NewRequestWithContext(p.Context(), http.MethodPost, p.URL+path, strings.NewReader(body))
	p.Must(err)
	r.Header.Set("Authorization", "Bearer "+token)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	r.Host = r.Header.Get("Host")
	response, err := http.DefaultClient.Do(r)
	p.Must(err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	p.Must(err)
	return response.StatusCode, string(content)
}

func statesOf(t relayed.Task) string {
	var states []string
	for _, step := range t.History {
		states = append(states, step.State)
	}
	return strings.Join(states, " ")
}
