package relay

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/google/uuid"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"porta/internal/task"
	"porta/test/relayed"
)

type (
	args        = relayed.Args
	page[T any] struct {
		Items []T
		Next  int64 `json:"next_cursor"`
	}
)

func keysOf[V any](m map[string]V) string { return strings.Join(slices.Sorted(maps.Keys(m)), " ") }

func TestTheOfficialClientSeesTheBridgesToolsAndFields(t *testing.T) {
	p := play(t, "")
	id := p.finished("thread-1", "Fixed.").ID
	signedIn := &http.Client{Transport: &oauth2.Transport{Source: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: p.chat.Token})}}
	session, err := sdk.NewClient(&sdk.Implementation{Name: "chat"}, nil).
		Connect(t.Context(), &sdk.StreamableClientTransport{Endpoint: p.URL + "/mcp", HTTPClient: signedIn}, nil)
	p.Must(err)
	defer session.Close()
	listed, err := session.ListTools(t.Context(), nil)
	p.Must(err)

	const taskFields = "created error history id previous_id result seq state thread_id turn_id updated workspace"
	want := map[string]struct {
		takes, gives string
		args         args
	}{
		"bridge_status": {"", "codex_login_expired counts notices protocol worker_offline_since worker_online worker_version workspaces", nil},
		"submit_task": {
			"idempotency_key instruction timeout_seconds workspace", taskFields,
			args{"instruction": "Go.", "workspace": "blog", "idempotency_key": "a", "timeout_seconds": nil},
		},
		"continue_task":   {"idempotency_key instruction task_id timeout_seconds", taskFields, args{"task_id": id, "instruction": "Go on.", "idempotency_key": "b"}},
		"get_task":        {"known_state task_id wait_seconds", taskFields, args{"task_id": id}},
		"cancel_task":     {"task_id", taskFields, args{"task_id": id}},
		"get_task_events": {"after limit task_id", "items next_cursor", args{"task_id": id}},
		"list_tasks":      {"after limit state", "items next_cursor", args{"state": nil}},
	}
	if len(listed.Tools) != len(want) {
		t.Errorf("there are %d tools", len(listed.Tools))
	}
	for _, tool := range listed.Tools {
		w := want[tool.Name]
		var schemas [2]jsonschema.Schema
		encoded, _ := json.Marshal([]any{tool.InputSchema, tool.OutputSchema})
		p.Must(json.Unmarshal(encoded, &schemas))
		result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: tool.Name, Arguments: w.args})
		p.Must(err)
		fields, _ := result.StructuredContent.(map[string]any)
		if takes, gives := keysOf(schemas[0].Properties), keysOf(fields); takes != w.takes || gives != w.gives {
			t.Errorf("%s takes %q and gives %q: %v", tool.Name, takes, gives, result.Content[0])
		}
		output, err := schemas[1].Resolve(nil)
		p.Must(err)
		p.Must(output.Validate(fields))
		if reads := !slices.Contains([]string{"submit_task", "continue_task", "cancel_task"}, tool.Name); tool.Annotations.ReadOnlyHint != reads {
			t.Errorf("%s has the wrong readOnlyHint", tool.Name)
		}
		if !strings.Contains(fmt.Sprint(tool.Meta["securitySchemes"]), "bridge:access") {
			t.Errorf("%s names no scope", tool.Name)
		}
	}
	got := relayed.Call[args](p.chat, "get_task", args{"task_id": id})
	created, _ := got["created"].(float64)
	if uuid.Validate(id) != nil || got["previous_id"] != nil || got["error"] != nil || time.Since(time.Unix(int64(created), 0)).Abs() > time.Hour {
		t.Errorf("the task is %v", got)
	}
}

func TestArgumentsAreHeldToTheirLimits(t *testing.T) {
	p := play(t, "")
	submission := func(name string, value any) args {
		return args{"instruction": "Go.", "workspace": "blog", "idempotency_key": uuid.NewString(), name: value}
	}
	for _, bad := range []args{
		submission("instruction", ""), submission("instruction", strings.Repeat("é", 32_001)), submission("instruction", 5),
		submission("idempotency_key", ""), submission("idempotency_key", strings.Repeat("k", 129)), submission("idempotency_key", nil),
		submission("timeout_seconds", 0), submission("timeout_seconds", 3601), submission("timeout_seconds", 1.5),
		submission("sandbox", "danger-full-access"),
	} {
		p.refuses("schema", "submit_task", bad)
	}
	p.refuses("one reading", "submit_task", submission("Workspace", "shop"))
	p.refuses("blank", "submit_task", submission("instruction", " \n"))
	for _, id := range []string{"../x", "/etc", "blog/../shop", "blog\x00", "BLOG", "", "' OR ''='"} {
		p.refuses("no such workspace", "submit_task", submission("workspace", id))
	}
	for _, id := range []string{"../x", "%", "a\x00", uuid.NewString()} {
		for _, tool := range []string{"get_task", "get_task_events", "cancel_task"} {
			p.refuses("no such task", tool, args{"task_id": id})
		}
		p.refuses("no such task", "continue_task", args{"task_id": id, "instruction": "Go.", "idempotency_key": "k"})
	}
	for _, bad := range []args{{"limit": 0}, {"limit": 101}, {"after": -1}, {"state": "done"}} {
		p.refuses("schema", "list_tasks", bad)
	}
	p.refuses("schema", "get_task", args{"task_id": "x", "wait_seconds": 45})
	if counts := p.chat.Status().Counts; len(counts) != 0 {
		t.Fatalf("refused calls left tasks: %v", counts)
	}

	longest := args{"instruction": strings.Repeat("🙂", 31_999) + "\x00", "workspace": "blog", "idempotency_key": strings.Repeat("é", 128), "timeout_seconds": 3600}
	id := relayed.Call[relayed.Task](p.chat, "submit_task", longest).ID
	offer, err := p.worker.Claim(t.Context(), task.Claim{Status: p.status, Attempt: "a"})
	if p.Must(err); offer.Instruction != longest["instruction"] || offer.TimeoutSeconds != 3600 {
		t.Error("the longest task did not arrive whole")
	}
	result := strings.Repeat("<", task.MaxResult) // Each takes six bytes on the wire.
	p.report(task.Lease{Task: id, Attempt: "a"}, task.Report{Seq: 1, State: task.Succeeded, Result: result})
	if p.chat.Get(id).Result != result {
		t.Error("the longest result did not arrive whole")
	}
}

func TestARepeatedKeyMakesOneTask(t *testing.T) {
	p := play(t, "")
	first := args{"instruction": "Go.", "workspace": "blog", "idempotency_key": "k"}
	var ids [8]string
	var racing sync.WaitGroup
	for i := range ids {
		racing.Go(func() {
			got, _ := relayed.Try[relayed.Task](p.chat, "submit_task", first)
			ids[i] = got.ID
		})
	}
	racing.Wait()
	p.Kill()
	p.Restart()
	first["timeout_seconds"] = 600
	again := relayed.Call[relayed.Task](p.chat, "submit_task", first)
	if distinct := slices.Compact(ids[:]); !slices.Equal(distinct, []string{again.ID}) {
		t.Errorf("one key made %v, and then %s", distinct, again.ID)
	}
	for name, value := range (args{"instruction": "Stop.", "workspace": "shop", "timeout_seconds": 601}) {
		other := maps.Clone(first)
		other[name] = value
		p.refuses("different request", "submit_task", other)
	}
	p.refuses("different request", "continue_task", args{"task_id": again.ID, "instruction": "Go.", "idempotency_key": "k"})
	if p.chat.Submit("blog", "Go.").Seq != 2 {
		t.Error("a new key did not make the second task")
	}
}

func TestOnlyAFinalTaskOnAnIdleThreadContinues(t *testing.T) {
	p := play(t, "")
	after := func(id, key string) args { return args{"task_id": id, "instruction": "Go on.", "idempotency_key": key} }
	p.refuses("before it had a thread", "continue_task", after(p.finished("", "").ID, "a"))

	first := p.finished("thread-1", "Fixed.")
	second := relayed.Call[relayed.Task](p.chat, "continue_task", after(first.ID, "a"))
	if second.PreviousID != first.ID || second.ThreadID != "thread-1" || second.Workspace != "blog" {
		t.Errorf("the continuation is %+v", second)
	}
	if relayed.Call[relayed.Task](p.chat, "continue_task", after(first.ID, "a")).ID != second.ID {
		t.Error("a repeated continuation made another task")
	}
	p.refuses("yet to end", "continue_task", after(first.ID, "b"))
	p.refuses("only a final one", "continue_task", after(second.ID, "b"))
	offer, err := p.worker.Claim(t.Context(), task.Claim{Status: p.status, Attempt: "a"})
	if p.Must(err); offer.ThreadID != "thread-1" || offer.PreviousID != first.ID || offer.TimeoutSeconds != 600 {
		t.Errorf("the worker got %+v", offer)
	}
}

func TestTasksAndEventsComeInPages(t *testing.T) {
	p := play(t, `rate = "none"`)
	var ids []string
	for range 51 {
		ids = append(ids, p.chat.Submit("blog", "Go.").ID)
	}
	lease := p.claim()
	for _, c := range []struct {
		args args
		ids  []string
		next int64
	}{
		{nil, ids[:50], 50},
		{args{"after": 50}, ids[50:], 51},
		{args{"after": 51}, nil, 51},
		{args{"state": "queued", "limit": 2}, ids[1:3], 3},
		{args{"state": "leased"}, ids[:1], 1},
	} {
		got := relayed.Call[page[relayed.Task]](p.chat, "list_tasks", c.args)
		if got.Items == nil || got.Next != c.next || !slices.EqualFunc(got.Items, c.ids, func(t relayed.Task, id string) bool { return t.ID == id }) {
			t.Errorf("list_tasks %v gives %d tasks and the cursor %d", c.args, len(got.Items), got.Next)
		}
	}

	var reports []task.Report
	for seq := range int64(task.MaxEvents + 10) {
		reports = append(reports, task.Report{Seq: seq + 1, Event: &task.Event{Type: task.ItemStarted, ItemID: fmt.Sprint(seq)}})
	}
	p.report(lease, reports[:3]...) // Which come again.
	for batch := range slices.Chunk(append(reports, task.Report{Seq: 9999, State: task.Succeeded}), task.MaxReports) {
		p.report(lease, batch...)
	}
	p.is(lease.Task, "succeeded")
	read := 0
	for got := (page[args]{Items: []args{nil}}); len(got.Items) > 0; {
		got = relayed.Call[page[args]](p.chat, "get_task_events", args{"task_id": lease.Task, "after": got.Next, "limit": 100})
		for _, event := range got.Items {
			if keysOf(event) != "created event_id payload seq task_id" || fmt.Sprint(event["payload"]) != fmt.Sprintf("map[item_id:%d type:item/started]", read) {
				t.Fatalf("event %d is %v", read, event)
			}
			read++
		}
	}
	if read != task.MaxEvents {
		t.Errorf("%d events were kept", read)
	}
}

func TestGetTaskWaitsForAChange(t *testing.T) {
	p := play(t, "")
	id := p.chat.Submit("blog", "Go.").ID
	began := time.Now()
	if got := relayed.Call[relayed.Task](p.chat, "get_task", args{"task_id": id, "wait_seconds": 1}); got.State != "queued" || time.Since(began) < time.Second {
		t.Errorf("with no change it gave %s after %s", got.State, time.Since(began))
	}
	waitFrom := func(state string) <-chan string {
		next := make(chan string, 1)
		go func() {
			got, _ := relayed.Try[relayed.Task](p.chat, "get_task", args{"task_id": id, "wait_seconds": 44, "known_state": state})
			next <- got.State
		}()
		return next
	}
	next := waitFrom("queued")
	lease := p.claim()
	if early, late := <-next, <-waitFrom("queued"); early != "leased" || late != "leased" {
		t.Errorf("waits gave %q and %q", early, late)
	}
	p.report(lease, task.Report{Seq: 1, State: task.Failed})
	if <-waitFrom("failed") != "failed" || time.Since(began) > 40*time.Second {
		t.Error("a wait went on after a change, or for a final task")
	}
}

func TestOldTasksLoseTheirTextAndKeepTheirKeys(t *testing.T) {
	p := play(t, "keep = '3s'\nrate = 'none'")
	const instruction, result = "Rename the quince orchard.", "The medlar is renamed."
	submission := args{"instruction": instruction, "workspace": "blog", "idempotency_key": "k"}
	id := relayed.Call[relayed.Task](p.chat, "submit_task", submission).ID
	lease, waiting := p.claim(), p.chat.Submit("blog", "Still to do.")
	p.report(lease, task.Report{Seq: 1, ThreadID: "thread-1", Event: &task.Event{Type: task.TurnStarted}})
	onDisk := func() (all string) {
		files, _ := filepath.Glob(p.State() + "/porta.db*")
		for _, file := range files {
			all += p.Read(file)
		}
		return all
	}
	if !strings.Contains(onDisk(), instruction) {
		t.Fatal("the search of the files cannot find an instruction that is there")
	}
	p.report(lease, task.Report{Seq: 2, State: task.Succeeded, Result: result})

	p.Eventually("the text is gone", func() bool {
		files := onDisk()
		return !strings.Contains(files, instruction) && !strings.Contains(files, result)
	})
	events := relayed.Call[page[args]](p.chat, "get_task_events", args{"task_id": id})
	if old := relayed.Call[relayed.Task](p.chat, "submit_task", submission); old.ID != id || old.Result != "" || len(events.Items) > 0 {
		t.Errorf("what is left is %+v, and %v", old, events)
	}
	if next := relayed.Call[relayed.Task](p.chat, "continue_task", args{"task_id": id, "instruction": "Go on.", "idempotency_key": "l"}); next.ThreadID != "thread-1" {
		t.Errorf("its continuation is %+v", next)
	}
	if p.claim().Task != waiting.ID {
		t.Error("a task that was as old, and not final, is gone")
	}
	if folder, err := os.Stat(p.State()); err != nil || folder.Mode().Perm() != 0o700 {
		t.Errorf("the database's folder is not private: %v", err)
	}
}
