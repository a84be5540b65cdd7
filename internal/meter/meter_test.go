package meter

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

type purse struct {
	limit int64
	spent Usage
}

func (p *purse) Left(context.Context) (int64, error) {
	if p.spent.Tokens >= p.limit {
		return 0, ErrExhausted
	}
	return p.limit - p.spent.Tokens, nil
}

func (p *purse) Spend(u Usage) {
	p.spent = Usage{p.spent.Tokens + u.Tokens, p.spent.Estimated || u.Estimated}
}

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

// exchange passes a reply to a request of 400 bytes through m, in pieces of the given size.
func exchange(t *testing.T, m *Meter, agent io.Writer, status int, reply string, piece int) error {
	x, err := m.Admit(t.Context(), Request{size: 400})
	if err != nil {
		return err
	}
	defer x.Close()
	relay := x.Relay(agent, status, http.Header{})
	for p := range slices.Chunk([]byte(reply), piece) {
		if _, err := relay.Write(p); err != nil {
			return err
		}
	}
	return relay.Close()
}

const (
	textDelta    = `{"type":"response.output_text.delta","delta":"forty bytes of text, or about ten tokens"}`
	shellCall    = `{"type":"response.output_item.done","item":{"type":"function_call","name":"exec_command","arguments":"{\"cmd\":\"ls\"}"}}`
	completed    = `{"type":"response.completed","response":{"usage":{"input_tokens":900,"input_tokens_details":{"cached_tokens":800},"output_tokens":50}}}`
	messageStart = `{"type":"message_start","message":{"usage":{"input_tokens":9,"cache_read_input_tokens":5000,"cache_creation_input_tokens":20,"output_tokens":1}}}`
)

func TestRepliesAreCounted(t *testing.T) {
	for name, c := range map[string]struct {
		reply string
		want  Usage
		calls []string
	}{
		"responses":       {events(textDelta, shellCall, completed), Usage{150, false}, []string{"ls"}},
		"responses, CRLF": {strings.ReplaceAll(events(shellCall, completed), "\n", "\r\n"), Usage{150, false}, []string{"ls"}},
		"responses, cut":  {events(textDelta, textDelta), Usage{120, true}, nil},
		"responses, script": {
			events(`{"type":"response.output_item.done","item":{"type":"custom_tool_call","name":"exec","input":"await tools.exec_command({cmd: \"make test\"})"}}`, completed),
			Usage{150, false},
			[]string{"make test"},
		},
		"responses, whole": {
			`{"output":[{"type":"local_shell_call","action":{"command":["git","log"]}}],"usage":{"input_tokens":7,"output_tokens":3}}`,
			Usage{10, false},
			[]string{"git log"},
		},
		"chat": {
			events(`{"choices":[{"delta":{"tool_calls":[{"function":{"name":"sh","arguments":"{\"comm"}}]}}],"usage":null}`,
				`{"choices":[{"delta":{"tool_calls":[{"function":{"arguments":"and\":\"pwd\"}"}}]},"finish_reason":"tool_calls"}]}`,
				`{"choices":[],"usage":{"prompt_tokens":30,"prompt_tokens_details":{"cached_tokens":10},"completion_tokens":5}}`, `[DONE]`),
			Usage{25, false},
			[]string{"pwd"},
		},
		"chat, no usage": {events(`{"choices":[{"delta":{"content":"12345678"}}]}`, `[DONE]`), Usage{102, true}, nil},
		"messages": {
			events(messageStart, `{"type":"content_block_start","content_block":{"type":"tool_use","name":"Edit","input":{}}}`,
				`{"type":"content_block_delta","delta":{"partial_json":"{\"file_path\":\"a.go\"}"}}`,
				`{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":5}}`, `{"type":"message_stop"}`),
			Usage{34, false},
			[]string{"Edit a.go"},
		},
		"messages, cut": {events(messageStart, `{"type":"content_block_delta","delta":{"text":"12345678"}}`), Usage{32, true}, nil},
		"messages, whole": {
			`{"type":"message","content":[{"type":"tool_use","name":"Bash","input":{"command":"id"}}],"usage":{"input_tokens":9,"output_tokens":2}}`,
			Usage{11, false},
			[]string{"id"},
		},
		"whole, no usage": {`{"text":"123456789"}`, Usage{105, true}, nil},
		"no reply":        {"", Usage{100, true}, nil},
	} {
		for _, piece := range []int{1, 7, 1 << 20} {
			var calls []string
			var agent bytes.Buffer
			budget := &purse{limit: 1000}
			m := New(budget, Hooks{Asked: func(asked []string) { calls = append(calls, asked...) }})
			if err := exchange(t, m, &agent, http.StatusOK, c.reply, piece); err != nil {
				t.Fatal(err)
			}
			if budget.spent != c.want || !slices.Equal(calls, c.calls) || agent.String() != c.reply {
				t.Errorf("%s in pieces of %d: spent %v, calls %q; want %v, %q; passed on %q", name, piece, budget.spent, calls, c.want, c.calls, &agent)
			}
		}
	}
}

func TestToolCallsWaitAndTextDoesNot(t *testing.T) {
	for _, failure := range []error{nil, errors.New("no checkpoint")} {
		var agent bytes.Buffer
		var early string
		m := New(&purse{limit: 1000}, Hooks{Thinking: func() func() error {
			return func() error { early = agent.String(); return failure }
		}})
		err := exchange(t, m, &agent, http.StatusOK, events(textDelta, shellCall, completed), 1<<20)
		if early != events(textDelta) {
			t.Errorf("before the wait ended the agent had %q", early)
		}
		if !errors.Is(err, failure) || strings.Contains(agent.String(), shellCall) != (failure == nil) {
			t.Errorf("the wait gave %v; the relay gave %v and %q", failure, err, &agent)
		}
	}
}

func TestParallelRequestsOverrunByOneReply(t *testing.T) {
	budget := &purse{limit: 1000}
	m := New(budget, Hooks{})
	var agents sync.WaitGroup
	for range 50 {
		agents.Go(func() {
			if err := exchange(t, m, io.Discard, http.StatusOK, events(completed), 1); err != nil && !errors.Is(err, ErrExhausted) {
				t.Error(err)
			}
		})
	}
	agents.Wait()
	if budget.spent.Tokens != 1050 {
		t.Errorf("replies of 150 tokens spent %d of 1000", budget.spent.Tokens)
	}
}

func TestRequestsRunSideBySideFarFromTheCeiling(t *testing.T) {
	m := New(&purse{limit: 2_000_000}, Hooks{})
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // a request that had to wait would fail
	for range 20 {
		if _, err := m.Admit(ctx, Request{size: 400}); err != nil {
			t.Fatal(err)
		}
	}
}

func TestUsageLimits(t *testing.T) {
	var reset time.Time
	budget := &purse{limit: 1000}
	m := New(budget, Hooks{Limited: func(at time.Time) { reset = at }})
	err := exchange(t, m, io.Discard, http.StatusTooManyRequests, `{"error":{"type":"usage_limit_reached","resets_at":1900000000}}`, 9)
	if err != nil || reset.Unix() != 1900000000 || budget.spent.Tokens != 0 {
		t.Errorf("error %v, reset %v, spent %v", err, reset, budget.spent)
	}
	for status, want := range map[string]bool{"rejected": true, "allowed": false} {
		header := http.Header{"Anthropic-Ratelimit-Unified-Status": {status}, "Anthropic-Ratelimit-Unified-Reset": {"1900000000"}, "Retry-After": {"5"}}
		if _, ok := usageLimit(header, nil, time.Now()); ok != want {
			t.Errorf("status %s is a usage limit: %v", status, ok)
		}
	}
}

func TestHostedFeaturesNeedNaming(t *testing.T) {
	for body, entry := range map[string]string{
		`{"tools":[{"type":"function"},{"type":"web_search_preview"}]}`:                 "web_search",
		`{"tools":[{"name":"w","type":"web_fetch_20250910"}]}`:                          "web_fetch",
		`{"tools":[{"type":"not_yet_invented"}]}`:                                       "not_yet_invented",
		`{"tools":[{"type":"mcp","server_url":"https://example.com"}]}`:                 "mcp",
		`{"tools":[{"type":"namespace","tools":[{"type":"web_search"}]}]}`:              "web_search",
		`{"tools":[{"type":"shell","environment":{"type":"container_auto"}}]}`:          "container",
		`{"Toolſ":[{"\u0054ype":"web_search"}]}`:                                        "web_search",
		`{"requests":[{"params":{"tools":[{"type":"code_execution_20250825"}]}}]}`:      "code_execution",
		`{"mcp_servers":[{"url":"https://example.com"}]}`:                               "mcp",
		`{"web_search_options":{}}`:                                                     "web_search",
		`{"model":"gpt-4o-search-preview"}`:                                             "web_search",
		`{"background":true}`:                                                           "background",
		`{"prompt":{"id":"p"}}`:                                                         "prompt",
		`{"input":[{"content":[{"image_url":"https://example.com/?x"}]}]}`:              "url",
		`{"input":[{"output":[{"file_url":"https://example.com"}]}]}`:                   "url",
		`{"messages":[{"content":[{"image_url":{"url":"https://example.com"}}]}]}`:      "url",
		`{"messages":[{"content":[{"content":[{"source":{"url":"//example.com"}}]}]}]}`: "url",
	} {
		_, err := Inspect([]byte(body), []string{"other"})
		if hosted, ok := errors.AsType[*HostedError](err); !ok || !isVersionOf(hosted.Name, entry) {
			t.Errorf("%s: %v, want a refusal of %s", body, err, entry)
		}
		if _, err := Inspect([]byte(body), []string{entry}); err != nil {
			t.Errorf("%s with %s hosted: %v", body, entry, err)
		}
	}
}

func TestOrdinaryRequestsPass(t *testing.T) {
	for _, body := range []string{
		`{"background":false,"mcp_servers":[],"container":null,"prompt":"text","input":"see https://example.com \ud83d"}`,
		`{"tools":[{"type":"bash_20250124"},{"name":"Grep","input_schema":{"properties":{"-A":{},"-a":{},"tools":{"type":"array"}}}}]}`,
		`{"tools":[{"type":"function","function":{"parameters":{"properties":{"container":{"type":"string"}}}}}]}`,
		`{"messages":[{"content":[{"type":"tool_use","input":{"base_url":"https://example.com"}},{"image_url":{"url":"data:image/png;base64,AA"}}]}]}`,
	} {
		if _, err := Inspect([]byte(body), nil); err != nil {
			t.Errorf("%s: %v", body, err)
		}
	}
}

func TestRequestsWithTwoReadingsAreRefused(t *testing.T) {
	for _, body := range []string{
		``, `[]`, `{"a":1}{"a":2}`, `{"a":1`, `{"a":[1}`, "\ufeff{}", `{"tools":[],"tools":[]}`, `{"tools":[],"TOOLS":[]}`,
		`{"tools":[{"type":"function","Type":"function"}]}`, `{"a":` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + `}`,
	} {
		if _, err := Inspect([]byte(body), nil); err == nil {
			t.Errorf("%q passes", body)
		}
	}
}

func TestACutReplyCountsByItsTime(t *testing.T) {
	var cut, ended tally
	ended.read([]byte(completed), false)
	if got := cut.usage(Request{size: 400}, time.Minute); got != (Usage{6100, true}) {
		t.Errorf("a minute of silence counts %v", got)
	}
	if got := ended.usage(Request{size: 400}, time.Minute); got != (Usage{150, false}) {
		t.Errorf("a slow reply that reported its usage counts %v", got)
	}
}

func BenchmarkInspect(b *testing.B) {
	turn := `{"role":"user","content":[{"type":"input_text","text":"` + strings.Repeat(`A line of a file.\n`, 50) + `"}]},`
	body := []byte(`{"input":[` + strings.Repeat(turn, 100) + `{}]}`)
	b.SetBytes(int64(len(body)))
	for b.Loop() {
		if _, err := Inspect(body, nil); err != nil {
			b.Fatal(err)
		}
	}
}
