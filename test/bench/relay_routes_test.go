//go:build bench && linux

package bench

import (
	"encoding/json"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"porta/internal/state"
	"porta/internal/task"
	"porta/test/connector"
	"porta/test/relayed"
	"porta/test/rig"
	"porta/test/served"
)

// A bridge is a relay, with a chat that is signed in. The benchmark plays the worker.
type bridge struct {
	*caller
	relay *relayed.Relay
	chat  *relayed.Client
	// open is the task that is to be ended before the next use, if any.
	open task.Lease
}

func newBridge(b *testing.B, pastTasks int) *bridge {
	const chats = 10
	relay := relayed.Start(rig.New(b), `rate = "none"`)
	r := &bridge{caller: newCaller(relay.World, relay.URL), relay: relay, chat: relay.SignIn()}
	r.asWorker(task.StatusPath, working(), task.Protocol)()
	var all sync.WaitGroup
	for range chats {
		all.Go(func() {
			for range pastTasks / chats {
				made, err := relayed.Try[relayed.Task](r.chat, "submit_task", work(1000, "workspace", "project"))
				if err == nil {
					_, err = relayed.Try[relayed.Task](r.chat, "cancel_task", relayed.Args{"task_id": made.ID})
				}
				if err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	all.Wait()
	return r
}

// BenchmarkRelayRoutes is BenchmarkRoutes and BenchmarkCommands for a relay. The aged one has had a year of tasks. Run it with -benchtime 1x.
func BenchmarkRelayRoutes(b *testing.B) {
	fresh, aged, jobs := newBridge(b, 0), newBridge(b, runsAYear), append(relayTools(), relayRoutes()...)
	cover(b, fresh.tools(), names(jobs), nil)
	b.Run("route", func(b *testing.B) {
		contest[*bridge]{
			fresh: fresh, aged: aged, peer: bareExchange(b, fresh.caller), patience: 300 * time.Millisecond,
			cpu: func(r *bridge) time.Duration { return processCPU(r.World, r.relay.Process().Pid) },
		}.time(b, jobs...)
	})
	b.Run("command", func(b *testing.B) { besideBubblewrap(fresh, aged).time(b, relayCommands()...) })
}

func (r *bridge) tools() (all []string) {
	var reply struct {
		Result struct{ Tools []struct{ Name string } }
	}
	listed := connector.Send(r.TB, "POST", r.url+"/mcp", listTools, "Authorization", "Bearer "+r.chat.Token, "Content-Type", "application/json")
	r.Must(json.Unmarshal([]byte(listed.Body), &reply))
	for _, tool := range reply.Result.Tools {
		all = append(all, tool.Name)
	}
	return all
}

func working() task.Status { return task.Status{Version: "1", Workspaces: []string{"project"}} }

func work(size int, key, value string) relayed.Args {
	return relayed.Args{"instruction": strings.Repeat("a", size), "idempotency_key": state.NewID(), key: value}
}

func (r *bridge) call(tool string, args served.Object, says string) func() {
	return r.send(r.chat.Token, "POST", "/mcp", toolCall(tool, args), 200, says)
}

func (r *bridge) asWorker(path string, body any, says string) func() {
	return r.send(r.relay.WorkerToken, "POST", path, body, 200, says)
}

// drain cancels whatever is queued, and ends the task that the worker has.
func (r *bridge) drain() {
	r.chat.TB = r.TB
	if r.open.Task != "" {
		r.report(task.Succeeded, "")()
	}
	for _, queued := range relayed.Call[struct{ Items []relayed.Task }](r.chat, "list_tasks", relayed.Args{"state": "queued"}).Items {
		r.call("cancel_task", served.Object{"task_id": queued.ID}, "cancelled")()
	}
}

func (r *bridge) submit() (id string) {
	r.drain()
	return r.chat.Submit("project", "Go.").ID
}

func (r *bridge) claim() func() {
	r.open = task.Lease{Task: r.submit(), Attempt: state.NewID()}
	return r.asWorker(task.ClaimPath, task.Claim{Status: working(), Attempt: r.open.Attempt}, r.open.Task)
}

func (r *bridge) report(end task.State, result string) func() {
	batch := task.Batch{Lease: r.open, Reports: []task.Report{{Seq: 1, State: end, ThreadID: state.NewID(), Result: result}}}
	r.open = task.Lease{}
	return r.asWorker(task.ReportPath, batch, "through")
}

// ended has the worker take a task and end it.
func (r *bridge) ended(end task.State, resultSize int) (id string) {
	r.claim()()
	id = r.open.Task
	r.report(end, strings.Repeat("a", resultSize))()
	return id
}

func relayTools() []job[*bridge] {
	submit := func(size int) func(*bridge) func() {
		return func(r *bridge) func() {
			r.drain()
			return r.call("submit_task", work(size, "workspace", "project"), "queued")
		}
	}
	about := func(tool string, resultSize int, says string) func(*bridge) func() {
		return func(r *bridge) func() {
			return r.call(tool, served.Object{"task_id": r.ended(task.Succeeded, resultSize)}, says)
		}
	}
	return []job[*bridge]{
		{"bridge_status", func(r *bridge) func() { return r.call("bridge_status", served.Object{}, "worker_online") }},
		{"submit_task", submit(small)},
		{"submit_task, the longest instruction", submit(task.MaxInstruction)},
		{"continue_task", func(r *bridge) func() {
			return r.call("continue_task", work(small, "task_id", r.ended(task.Succeeded, small)), "queued")
		}},
		{"get_task", about("get_task", small, "succeeded")},
		{"get_task, the longest result", about("get_task", task.MaxResult, "succeeded")},
		{"get_task_events", about("get_task_events", small, "items")},
		{"cancel_task", func(r *bridge) func() {
			return r.call("cancel_task", served.Object{"task_id": r.submit()}, "cancelled")
		}},
		{"list_tasks", func(r *bridge) func() { return r.call("list_tasks", served.Object{}, "next_cursor") }},
	}
}

func relayRoutes() []job[*bridge] {
	signedIn := func(r *bridge) (client string, tokens connector.Tokens) {
		c := connector.Register(r.TB, r.url, "none")
		return c.ID, c.SignIn(r.relay.ConsentCode())
	}
	jobs := []job[*bridge]{
		{"POST " + task.StatusPath, func(r *bridge) func() { return r.asWorker(task.StatusPath, working(), "protocol") }},
		{"POST " + task.ClaimPath, (*bridge).claim},
		{"POST " + task.RenewPath + ", of a cancelled task", func(r *bridge) func() {
			r.claim()()
			r.call("cancel_task", served.Object{"task_id": r.open.Task}, "cancel_requested")()
			return r.asWorker(task.RenewPath, task.Renewal{Status: working(), Lease: r.open}, "true")
		}},
		{"POST " + task.ReportPath, func(r *bridge) func() { r.claim()(); return r.report(task.Succeeded, "Done.") }},
		{"POST /oauth/register", func(r *bridge) func() {
			return r.send("", "POST", "/oauth/register", served.Object{"redirect_uris": []string{connector.Callback}}, 201, "client_id")
		}},
		{"POST /oauth/authorize", func(r *bridge) func() {
			path := strings.TrimPrefix(connector.Register(r.TB, r.url, "none").Authorization(), r.url)
			return r.send("", "POST", path, url.Values{"code": {r.relay.ConsentCode()}}, 303, "")
		}},
		{"POST /oauth/token, a refresh, which is held to catch a twin", func(r *bridge) func() {
			client, tokens := signedIn(r)
			form := url.Values{"client_id": {client}, "grant_type": {"refresh_token"}, "refresh_token": {tokens.Refresh}}
			return r.send("", "POST", "/oauth/token", form, 200, "access_token")
		}},
		{"POST /oauth/revoke", func(r *bridge) func() {
			client, tokens := signedIn(r)
			return r.send("", "POST", "/oauth/revoke", url.Values{"client_id": {client}, "token": {tokens.Refresh}}, 200, "")
		}},
	}
	for _, path := range []string{"/.well-known/oauth-protected-resource", "/.well-known/oauth-authorization-server"} {
		jobs = append(jobs, job[*bridge]{"GET " + path, func(r *bridge) func() { return r.send("", "GET", path, nil, 200, r.url) }})
	}
	return jobs
}

func relayCommands() []job[*bridge] {
	return []job[*bridge]{
		asTyped[*bridge]("consent"),
		asTyped[*bridge]("relay tasks"),
		{"relay resolve", func(r *bridge) func() {
			return command(r.World, 0, nil, "relay", "resolve", r.ended(task.NeedsReconciliation, 0), "failed")
		}},
		{"worker pair", func(r *bridge) func() {
			own := r.In(filepath.Join(r.Home, "worker"))
			own.Trust("[worker]\nrelay = '" + r.url + "'\nworkspaces = { project = '" + r.Workspace + "' }\n")
			return command(own, 0, strings.NewReader(r.relay.WorkerToken+"\n"), "worker", "pair")
		}},
		{"relay, to start and stop", func(r *bridge) func() {
			r.relay.Stop()
			return startsAndStops(r.World, "the connector's address", "relay")
		}},
	}
}
