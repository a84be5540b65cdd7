package relay

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"porta/internal/task"
	"porta/internal/token"
	"porta/test/model"
	"porta/test/relayed"
	"porta/test/rig"
)

// codexHome is an owner's machine, with the real Codex and a workspace whose model is scripted.
type codexHome struct {
	*rig.World
	model *model.Model
}

// newCodexHome trusts a porta.toml that starts with the given tables.
func newCodexHome(t *testing.T, tables string) *codexHome {
	t.Parallel()
	return codexHomeIn(t, rig.New(t), tables)
}

func codexHomeIn(t *testing.T, w *rig.World, tables string) *codexHome {
	h, codex := &codexHome{w, model.New(t, model.Script{})}, model.Codex(t)
	h.OnPath(filepath.Dir(codex.Path))
	h.Env = append(h.Env, codex.KeyVar+"="+model.Key)
	h.Write("notes.txt", "first\n")
	h.Trust(tables + codex.Config(h.model))
	h.Repo()
	return h
}

// play has the model run commands, and then say "done".
func (h *codexHome) play(commands ...string) { h.model.Play(model.Script{Commands: commands}) }

// asked waits until a request is in the inbox.
func (h *codexHome) asked() rig.Request {
	h.Helper()
	h.Eventually("a request waits", func() bool { return len(h.Inbox()) > 0 })
	return h.Waiting()
}

// lingering returns a command that leaves a process behind, deaf and in a session of its
// own, and then waits. The function reports whether that process lives.
func (h *codexHome) lingering() (command string, lives func() bool) {
	const holder = `trap "" TERM HUP; exec 9>held; flock 9; touch holding; exec sleep 300`
	return "setsid sh -c '" + holder + "' >/dev/null 2>&1 & sleep 300", func() bool {
		return h.Exists("holding") && h.Exec("flock", "--nonblock", "held", "true").Code != 0
	}
}

// puppetRelay is a relay that says whatever a test likes, and remembers all that it hears.
type puppetRelay struct {
	*relayed.Daemon // The worker.
	url, token      string
	offers          chan string
	stops           chan bool

	mu      sync.Mutex
	heard   strings.Builder
	status  task.Status
	claims  int
	reports map[string][]task.Report // By task.
	failing map[string]int           // The status with which a path fails.
}

func newPuppetRelay(w *rig.World) *puppetRelay {
	p := &puppetRelay{offers: make(chan string), stops: make(chan bool), reports: map[string][]task.Report{}, failing: map[string]int{}}
	server := httptest.NewServer(p)
	w.Cleanup(server.Close)
	p.url = server.URL
	p.token, _ = token.New(token.Worker)
	p.Daemon = relayed.StartWorker(w, p.url, p.token)
	return p
}

func (p *puppetRelay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var batch task.Batch
	p.mu.Lock()
	p.heard.Write(body)
	failure := p.failing[r.URL.Path]
	switch r.URL.Path {
	case task.ReportPath:
		if _ = json.Unmarshal(body, &batch); failure == 0 {
			p.reports[batch.Lease.Task] = append(p.reports[batch.Lease.Task], batch.Reports...)
		}
	case task.StatusPath:
		_ = json.Unmarshal(body, &p.status)
	case task.ClaimPath:
		p.claims++
		var claim task.Claim
		_ = json.Unmarshal(body, &claim)
		p.status = claim.Status
	}
	p.mu.Unlock()

	switch reply := json.NewEncoder(w); {
	case r.Header.Get("Authorization") != "Bearer "+p.token:
		w.WriteHeader(http.StatusUnauthorized)
	case failure != 0:
		w.WriteHeader(failure)
	case r.URL.Path == task.StatusPath:
		_ = reply.Encode(task.Welcome{Protocol: task.Protocol})
	case r.URL.Path == task.ReportPath:
		_ = reply.Encode(task.Receipt{Through: batch.Reports[len(batch.Reports)-1].Seq})
	case r.URL.Path == task.ClaimPath:
		select {
		case offer := <-p.offers:
			_, _ = io.WriteString(w, offer)
		case <-time.After(task.Hold):
			_ = reply.Encode(task.Offer{})
		case <-r.Context().Done():
		}
	default:
		select {
		case <-p.stops:
			_ = reply.Encode(task.Standing{Stop: true})
		case <-r.Context().Done():
		}
	}
}

// locked returns what read does, with the relay held still.
func locked[T any](p *puppetRelay, read func() T) T {
	p.mu.Lock()
	defer p.mu.Unlock()
	return read()
}

// fail has a path answer with a status, or work again if that is 0.
func (p *puppetRelay) fail(path string, status int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failing[path] = status
}

// offer hands the worker a task, which has defaults for what it leaves empty, and returns its id.
func (p *puppetRelay) offer(a task.Assignment) string {
	a.ID, a.Workspace = cmp.Or(a.ID, rand.Text()), cmp.Or(a.Workspace, "project")
	a.Instruction, a.TimeoutSeconds = cmp.Or(a.Instruction, "Do it."), cmp.Or(a.TimeoutSeconds, 600)
	p.mu.Lock()
	delete(p.reports, a.ID)
	p.mu.Unlock()
	offer, _ := json.Marshal(task.Offer{Task: &a})
	p.say(string(offer))
	return a.ID
}

// say answers the worker's next claim.
func (p *puppetRelay) say(offer string) {
	p.Helper()
	p.Eventually("the worker claims", func() bool {
		select {
		case p.offers <- offer:
			return true
		default:
			return false
		}
	})
}

// await returns a task's first report that matches.
func (p *puppetRelay) await(id string, matches func(task.Report) bool) (found task.Report) {
	p.Helper()
	p.Eventually("the worker reports", func() bool {
		reports := locked(p, func() []task.Report { return p.reports[id] })
		at := slices.IndexFunc(reports, matches)
		if at >= 0 {
			found = reports[at]
		}
		return at >= 0
	})
	return found
}

// ends waits for a task's end, which must be in the given state and have an error that holds the text.
func (p *puppetRelay) ends(id string, state task.State, text string) task.Report {
	p.Helper()
	end := p.await(id, task.Report.Ends)
	if end.State != state || !strings.Contains(end.Error, text) {
		p.Fatalf("the task should be %s, with %q: %+v", state, text, end)
	}
	return end
}

// succeeds offers a task that must succeed, and returns its thread.
func (p *puppetRelay) succeeds(a task.Assignment) (thread string) {
	p.Helper()
	id := p.offer(a)
	p.ends(id, task.Succeeded, "")
	return p.threadOf(id)
}

func (p *puppetRelay) threadOf(id string) string {
	return p.await(id, func(r task.Report) bool { return r.ThreadID != "" }).ThreadID
}

// neverHeard fails the test if any text has reached the relay in a body.
func (p *puppetRelay) neverHeard(texts ...string) {
	p.Helper()
	heard := locked(p, p.heard.String)
	for _, text := range texts {
		if strings.Contains(heard, text) {
			p.Errorf("the relay heard %q:\n%s", text, heard)
		}
	}
}
