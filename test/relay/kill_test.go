//go:build linux

package relay

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"porta/internal/task"
	"porta/test/model"
	"porta/test/relayed"
	"porta/test/rig"
)

var (
	killSeed   = flag.Uint64("kill.seed", 1, "the seed of the faults")
	killPoints = flag.Int("kill.points", 200, "how many times to kill one end or the other")
)

// A point is a moment in a task's life: a message that is on its way, or a call of the model.
type point string

const (
	submission      point = "submission"
	acceptance      point = "acceptance"
	offering        point = "offer"
	renewal         point = "renewal"
	progress        point = "progress"
	progressReceipt point = "receipt for progress"
	firstThought    point = "model, before the command"
	lastThought     point = "model, after the command"
	ending          point = "end"
	endReceipt      point = "receipt for the end"
	nextClaim       point = "next claim"
)

// A moment holds up whoever has reached a point, until it is told whether the message goes through.
type moment struct {
	point
	end    task.Report // With ending.
	passes chan bool
}

type blow string

const (
	killRelay  blow = "relay killed"
	killWorker blow = "worker killed"
	cutLink    blow = "link cut"
)

// A fault strikes while its message is held or, if it has a delay, that long after the message has gone on.
type fault struct {
	blow
	delay time.Duration
}

func planFaults(random *rand.Rand) map[point]fault {
	plan := map[point]fault{}
	blows := []blow{killRelay, killRelay, killRelay, killWorker, cutLink, cutLink, "", "", "", ""}
	for _, p := range []point{submission, acceptance, offering, renewal, progress, progressReceipt, firstThought, lastThought, ending, endReceipt, nextClaim} {
		f := fault{blow: blows[random.IntN(len(blows))]}
		if random.IntN(2) == 0 { // From the middle of a commit to the middle of Codex's start.
			f.delay = time.Duration(float64(100*time.Microsecond<<random.IntN(9)) * (1 + random.Float64()))
		}
		plan[p] = f
	}
	return plan
}

// ordeal is a real relay and a real worker, with a link between them at which the test can hold each message.
type ordeal struct {
	*testing.T
	relay   *relayed.Relay
	worker  *relayed.Daemon
	home    *rig.World
	model   *model.Model
	link    *httptest.Server
	chat    *relayed.Client
	moments chan moment
	tally   map[string]int
}

const finalWords = "All done."

func newOrdeal(t *testing.T, relayKeys string) *ordeal {
	o := &ordeal{T: t, relay: relayed.Start(rig.New(t), relayKeys), home: rig.New(t), moments: make(chan moment), tally: map[string]int{}}
	o.chat, o.link = o.relay.SignIn(), httptest.NewServer(o)
	t.Cleanup(o.link.Close)
	o.model = model.New(t, model.Script{})
	codex := model.Codex(t)
	o.home.OnPath(filepath.Dir(codex.Path))
	o.home.Env = append(o.home.Env, codex.KeyVar+"="+model.Key)
	o.home.Trust(codex.Config(o.model))
	o.worker = relayed.StartWorker(o.home, o.link.URL, o.relay.WorkerToken)
	return o
}

func (o *ordeal) reach(p point, end task.Report) (passes bool) {
	if p == "" {
		return true
	}
	m := moment{p, end, make(chan bool, 1)}
	select {
	case o.moments <- m:
	case <-o.Context().Done():
	}
	select {
	case passes = <-m.passes:
	case <-o.Context().Done():
	}
	return passes
}

// ServeHTTP is the link. Like a real one that breaks, it does not tell the relay that a caller has gone.
func (o *ordeal) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	var batch task.Batch
	var there, back point
	var end task.Report
	switch r.URL.Path {
	case "/mcp":
		there, back = submission, acceptance
	case task.ClaimPath:
		there = nextClaim
	case task.RenewPath:
		there = renewal
	case task.ReportPath:
		if there, back = progress, progressReceipt; json.Unmarshal(body, &batch) == nil && batch.Reports[len(batch.Reports)-1].Ends() {
			there, back, end = ending, endReceipt, batch.Reports[len(batch.Reports)-1]
		}
	}
	if err != nil || !o.reach(there, end) {
		panic(http.ErrAbortHandler)
	}
	status, reply, err := o.forward(o.Context(), r, body)
	if bytes.HasPrefix(reply, []byte(`{"task":{`)) {
		back = offering
	}
	if err != nil || !o.reach(back, end) {
		panic(http.ErrAbortHandler)
	}
	w.WriteHeader(status)
	_, _ = w.Write(reply)
}

func (o *ordeal) forward(ctx context.Context, r *http.Request, body []byte) (status int, reply []byte, err error) {
	onward, _ := http.NewRequestWithContext(ctx, r.Method, o.relay.URL+r.URL.Path, bytes.NewReader(body))
	onward.Header, onward.Close = r.Header, true
	response, err := http.DefaultClient.Do(onward)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	reply, err = io.ReadAll(response.Body)
	return response.StatusCode, reply, err
}

// fate is what the test saw happen to one task.
type fate struct {
	id      string
	offered bool
	// interrupted says that the worker was killed when it may have had the task.
	interrupted bool
	// ends are the states that the worker sent, whether or not they arrived.
	ends   []task.State
	faults []string
}

// endure takes one task from its submission to the worker's next claim.
func (o *ordeal) endure(key string, plan map[point]fault) (f fate) {
	o.model.Play(model.Script{Commands: []string{"echo " + key + " >> done"}, Final: finalWords, BeforeReply: func(step int) {
		o.reach([]point{firstThought, lastThought}[step], task.Report{})
	}})
	accepted := make(chan string, 1)
	go func() { // A chat repeats its call until it has an answer.
		chat := &relayed.Client{TB: o, URL: o.link.URL, Token: o.chat.Token, HTTP: http.DefaultClient}
		for ; o.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
			if t, err := relayed.Try[relayed.Task](chat, "submit_task", args{"instruction": "Go.", "workspace": "project", "idempotency_key": key}); err == nil {
				accepted <- t.ID
				return
			}
		}
	}()
	for idle := false; !idle || f.id == ""; {
		select {
		case f.id = <-accepted:
		case m := <-o.moments:
			if m.point == nextClaim && len(f.ends) == 0 {
				m.passes <- true
				continue
			}
			idle = idle || m.point == nextClaim
			o.strike(m, plan[m.point], &f)
			delete(plan, m.point)
		case <-time.After(2 * time.Minute):
			o.Fatalf("nothing more happens to %+v", f)
		}
	}
	return f
}

func (o *ordeal) strike(m moment, planned fault, f *fate) {
	if m.point == ending {
		f.ends = append(f.ends, m.end.State)
	}
	if planned.blow == "" || planned.delay > 0 {
		f.offered = f.offered || m.point == offering
		m.passes <- true
	} else {
		defer close(m.passes)
	}
	if planned.blow == "" {
		return
	}
	time.Sleep(planned.delay)
	switch planned.blow {
	case killRelay:
		o.relay.Kill()
		o.relay.Restart()
	case killWorker:
		f.interrupted = f.interrupted || f.offered
		o.worker.Kill()
		o.worker.Restart()
	case cutLink:
		o.link.CloseClientConnections()
	}
	f.faults = append(f.faults, fmt.Sprint(planned, " at ", m.point))
	o.tally[string(planned.blow)]++
}

// judge holds a task to the promises, and rules on it if that is needed.
func (o *ordeal) judge(key string, f fate) {
	got := o.chat.Get(f.id)
	starts := len(slices.DeleteFunc(o.model.Requests(), func(r model.Request) bool { return strings.Contains(r.Body, `"function_call_output"`) }))
	effects := strings.Count(o.home.Read("done"), key+"\n")
	switch o.tally[got.State]++; {
	case starts > 1 || effects > 1:
		o.Fatalf("%s was started %d times, and had its effect %d times: %+v", key, starts, effects, f)
	case slices.ContainsFunc(f.ends, func(sent task.State) bool { return string(sent) != got.State }):
		o.Fatalf("an end of %s was lost: it is %+v after %+v", key, got, f)
	case got.State == "needs_reconciliation" && f.interrupted:
		o.relay.Porta("relay", "resolve", f.id, "failed").OK()
	case got.State != "succeeded" || got.Result != finalWords || starts != 1 || effects != 1:
		o.Fatalf("%s had its effect %d times, and is %+v after %+v", key, effects, got, f)
	case f.interrupted:
		o.tally["results that outlived their worker"]++
	}
}

func (o *ordeal) run(random *rand.Rand, kills int) {
	o.home.Write("done", "")
	var ids []string
	for o.tally[string(killRelay)]+o.tally[string(killWorker)] < kills {
		key := fmt.Sprint("task-", len(ids))
		f := o.endure(key, planFaults(random))
		o.judge(key, f)
		ids = append(ids, f.id)
	}
	held := rig.Decode[[]relayed.Task](o.relay.Porta("relay", "tasks", "--json").OK())
	if !slices.EqualFunc(held, ids, func(t relayed.Task, id string) bool { return t.ID == id && t.Ended() }) {
		o.Errorf("the relay accepted %v, and holds %+v", ids, held)
	}
	if runs := rig.Decode[[]any](o.home.Porta("runs", "--json").OK()); len(runs) > len(ids) {
		o.Errorf("%d tasks made %d runs", len(ids), len(runs))
	}
}

func TestKillingEitherEndLosesNothingAndRunsNothingTwice(t *testing.T) {
	t.Parallel()
	model.Codex(t) // If it is missing, this test is skipped with its pairs.
	// Several pairs go side by side, since each spends much of its time backing off.
	const pairs = 4
	var (
		running sync.WaitGroup
		tallies [pairs]map[string]int
	)
	for i := range pairs {
		running.Go(func() {
			t.Run(fmt.Sprint("pair ", i), func(t *testing.T) {
				o := newOrdeal(t, `rate = "none"`)
				tallies[i] = o.tally
				o.run(rand.New(rand.NewPCG(*killSeed, uint64(i))), (*killPoints+pairs-1)/pairs)
			})
		})
	}
	running.Wait()
	for _, what := range []string{string(killRelay), string(killWorker), string(cutLink), "succeeded", "needs_reconciliation", "results that outlived their worker"} {
		total := 0
		for _, tally := range tallies {
			total += tally[what]
		}
		if t.Logf("%s: %d", what, total); total == 0 {
			t.Error("that never happened, so the test says nothing of it")
		}
	}
}

func TestATaskOutlivesACutLongerThanItsLease(t *testing.T) {
	t.Parallel()
	o := newOrdeal(t, shortLease)
	o.model.Play(model.Script{Commands: []string{"echo once >> done"}, Final: finalWords})
	id := o.chat.Submit("project", "Go.").ID

	offered, lapsed := false, false
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); {
		select {
		case m := <-o.moments:
			m.passes <- !offered || lapsed
			offered = offered || m.point == offering
		case <-time.After(100 * time.Millisecond):
		}
		got := o.chat.Get(id)
		if lapsed = lapsed || strings.Contains(got.Error, "lease was lost"); got.Ended() && got.State != "needs_reconciliation" {
			if statesOf(got) != "queued leased needs_reconciliation succeeded" || got.Result != finalWords || o.home.Read("done") != "once\n" {
				t.Errorf("the task is %+v, and did %q", got, o.home.Read("done"))
			}
			return
		}
	}
	t.Fatal("the task never ended")
}
