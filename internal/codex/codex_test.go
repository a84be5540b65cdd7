package codex

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
)

// These tests cover what the real server, which test/relay runs, cannot be made to say.

const goodThread = `{"thread":{"id":"T"},"cwd":"/w","sandbox":{"type":"workspaceWrite"},"approvalPolicy":"on-request","approvalsReviewer":"user"}`

// recorder is the owner, and the server's input.
type recorder struct {
	strings.Builder
	refused []string
	asked   chan Approval
	left    chan struct{}
}

func (*recorder) Close() error        { return nil }
func (*recorder) Opened(string) error { return nil }

func (r *recorder) Observe(e Event) error {
	if e.Kind == Refused {
		r.refused = append(r.refused, e.Method)
	}
	return nil
}

func (r *recorder) Approve(ctx context.Context, a Approval) (bool, error) {
	r.asked <- a
	<-ctx.Done()
	close(r.left)
	return false, ctx.Err()
}

func opening(thread string) string {
	return `{"id":1,"result":{}}` + "\n" + `{"id":2,"result":` + thread + "}\n" + `{"id":3,"result":{}}` + "\n"
}

const closing = `{"method":"turn/completed","params":{"threadId":"T","turn":{"status":"completed"}}}` + "\n"

func converse(t *testing.T, r *recorder, thread string, said io.Reader) (Outcome, error) {
	return Run(t.Context(), io.NopCloser(said), r, Turn{Dir: "/w", Instruction: "Do it.", Thread: thread}, r)
}

func TestNoInstructionUnderWiderSettings(t *testing.T) {
	for _, thread := range []string{"", "T"} {
		for from, to := range map[string]string{
			"": "", "workspaceWrite": "dangerFullAccess", `"on-request"`: `{"granular":{}}`, "on-request": "never", "user": "auto_review", "/w": "/",
		} {
			r := &recorder{}
			_, err := converse(t, r, thread, strings.NewReader(opening(strings.Replace(goodThread, from, to, 1))+closing))
			if wide := from != ""; errors.Is(err, ErrTooWide) != wide || strings.Contains(r.String(), "Do it.") == wide {
				t.Errorf("with %s for %s: %v, after\n%s", to, from, err, r.String())
			}
		}
	}
}

func TestOtherRequestsAreRefused(t *testing.T) {
	said, methods := opening(goodThread), []string{}
	for _, request := range [][2]string{
		{"item/permissions/requestApproval", `{}`},
		{"item/tool/requestUserInput", `{}`},
		{"mcpServer/elicitation/request", `{}`},
		{"execCommandApproval", `{"command":"ls"}`},
		{commandApproval, `{"kind":"writeStdin","command":"ls"}`},
		{commandApproval, `{"command":"ls","networkApprovalContext":{"host":"example.com"}}`},
		{changeApproval, `{"threadId":"T","itemId":"never announced"}`},
	} {
		said += `{"id":3,"method":"` + request[0] + `","params":` + request[1] + "}\n"
		methods = append(methods, request[0])
	}
	r := &recorder{}
	outcome, err := converse(t, r, "", strings.NewReader(said+closing))
	if err != nil || !outcome.Completed || !slices.Equal(r.refused, methods) || strings.Count(r.String(), `{"id":3,"error":{"code":-32601`) != len(methods) {
		t.Errorf("%+v, %v; refused %q, after\n%s", outcome, err, r.refused, r.String())
	}
}

func TestApprovalHasItsDiffAndCanBeWithdrawn(t *testing.T) {
	r := &recorder{asked: make(chan Approval, 1), left: make(chan struct{})}
	said, server := io.Pipe()
	var asked Approval
	go func() {
		_, _ = io.WriteString(server, opening(goodThread)+
			`{"method":"item/started","params":{"threadId":"T","item":{"id":"i","type":"fileChange","changes":[`+
			`{"path":"/w/a\n+++ b","kind":{"type":"add"},"diff":"--- c\nd"},{"path":"/w/e","kind":{"type":"delete"},"diff":"f\n"},`+
			`{"path":"/w/g","kind":{"type":"update","move_path":"/w/h"},"diff":"@@ -1 +1 @@\n-i\n+j\n\n\nMoved to: /w/h"}]}}}`+"\n"+
			`{"id":0,"method":"`+changeApproval+`","params":{"threadId":"T","itemId":"i"}}`+"\n")
		asked = <-r.asked
		_, _ = io.WriteString(server, `{"method":"serverRequest/resolved","params":{"requestId":0}}`+"\n")
		<-r.left
		_, _ = io.WriteString(server, closing)
	}()
	want := []Change{
		{Diff: "--- /dev/null\n+++ /w/a\\n+++ b\n@@ -0,0 +1,2 @@\n+--- c\n+d\n"},
		{Diff: "--- /w/e\n+++ /dev/null\n@@ -1,1 +0,0 @@\n-f\n", Deletes: "/w/e"},
		{Diff: "--- /w/g\n+++ /w/h\n@@ -1 +1 @@\n-i\n+j\n"},
	}
	if outcome, err := converse(t, r, "", said); err != nil || !outcome.Completed || !slices.Equal(asked.Changes, want) || strings.Contains(r.String(), "decision") {
		t.Errorf("%+v, %v; asked about\n%s\nafter\n%s", outcome, err, asked.Changes, r.String())
	}
}

func TestBrokenServer(t *testing.T) {
	for said, want := range map[string]string{
		opening(goodThread):                      "ended before its turn did",
		"Segmentation fault\n":                   "cannot read",
		`{"id":1,"error":{"message":"too old"}}`: "refused initialize: too old",
		strings.Repeat(" ", maxMessage+1):        "over 16 MiB",
	} {
		if _, err := converse(t, &recorder{}, "", strings.NewReader(said)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
