package relayed

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"
	"time"
)

// Client is a chat's connector, signed in.
type Client struct {
	testing.TB
	URL, Token string
	HTTP       *http.Client
}

// Args are a tool's arguments.
type Args = map[string]any

// Task is a task as the tools give it. What is null there is empty here.
type Task struct {
	ID, State, Workspace, Result, Error string
	Seq                                 int64
	PreviousID                          string `json:"previous_id"`
	ThreadID                            string `json:"thread_id"`
	TurnID                              string `json:"turn_id"`
	ApprovalURL                         string `json:"approval_url"`
	History                             []struct{ State string }
}

// Ended reports whether the task is final or needs reconciliation.
func (t Task) Ended() bool {
	return slices.Contains([]string{"succeeded", "failed", "cancelled", "timed_out", "needs_reconciliation"}, t.State)
}

// Status is the result of bridge_status.
type Status struct {
	Online              bool    `json:"worker_online"`
	Version             string  `json:"worker_version"`
	OfflineSince        float64 `json:"worker_offline_since"`
	LoginExpired        bool    `json:"codex_login_expired"`
	Counts              map[string]int
	Workspaces, Notices []string
}

// Refusal is the text of a result that has isError.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Try calls a tool, and reads its structured result. Any goroutine may call it.
func Try[T any](c *Client, tool string, args Args) (result T, err error) {
	body, _ := json.Marshal(Args{"jsonrpc": "2.0", "id": rand.Text(), "method": "tools/call", "params": Args{"name": tool, "arguments": args}})
	request, _ := http.NewRequestWithContext(c.Context(), http.MethodPost, c.URL+"/mcp", bytes.NewReader(body))
	request.Header = http.Header{"Authorization": {"Bearer " + c.Token}, "Content-Type": {"application/json"}}
	response, err := c.HTTP.Do(request)
	if err != nil {
		return result, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		return result, err
	}
	var reply struct {
		Result *struct {
			IsError           bool
			Content           []struct{ Text string }
			StructuredContent T
		}
	}
	switch {
	case json.Unmarshal(body, &reply) != nil || reply.Result == nil:
		return result, fmt.Errorf("%d %s", response.StatusCode, body)
	case reply.Result.IsError:
		return result, Refusal(reply.Result.Content[0].Text)
	}
	return reply.Result.StructuredContent, nil
}

// Call is Try for a call that must succeed.
func Call[T any](c *Client, tool string, args Args) T {
	c.Helper()
	result, err := Try[T](c, tool, args)
	if err != nil {
		c.Fatalf("%s: %v", tool, err)
	}
	return result
}

// Status calls bridge_status.
func (c *Client) Status() Status {
	c.Helper()
	return Call[Status](c, "bridge_status", nil)
}

// Submit submits a task under a new key.
func (c *Client) Submit(workspace, instruction string) Task {
	c.Helper()
	return Call[Task](c, "submit_task", Args{"workspace": workspace, "instruction": instruction, "idempotency_key": rand.Text()})
}

// Get calls get_task, without waiting.
func (c *Client) Get(id string) Task {
	c.Helper()
	return Call[Task](c, "get_task", Args{"task_id": id})
}

// Await waits until a task is in a state, and ends the test if it ends in another.
func (c *Client) Await(id, state string) Task {
	c.Helper()
	t := c.Get(id)
	for deadline := time.Now().Add(2 * time.Minute); t.State != state; {
		if t.Ended() || time.Now().After(deadline) {
			c.Fatalf("the task is not %s: %+v", state, t)
		}
		t = Call[Task](c, "get_task", Args{"task_id": id, "wait_seconds": 30, "known_state": t.State})
	}
	return t
}
