package meter

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"testing"
	"time"
)

// FuzzUsage holds that any reply passes unchanged, and costs the same sane amount however the network cuts it up.
func FuzzUsage(f *testing.F) {
	for _, seed := range []string{
		events(textDelta, shellCall, completed),
		events(messageStart, `{"type":"message_delta","usage":{"output_tokens":5}}`),
		events(`{"choices":[{"delta":{"tool_calls":[{"function":{"arguments":"{"}}]}}]}`, "[DONE]"),
		`{"usage":{"prompt_tokens":9,"prompt_tokens_details":{"cached_tokens":20},"completion_tokens":-2}}`,
		`{"usage":{"input_tokens":9223372036854775807,"output_tokens":2}}`,
		"\u00a0{}",
	} {
		f.Add(seed, uint8(0))
	}
	f.Fuzz(func(t *testing.T, reply string, piece uint8) {
		cost := func(piece int) Usage {
			var agent bytes.Buffer
			// The reply's time counts too, so the request allows it one token.
			x := New(nil, Hooks{}).newExchange(Request{size: 400, maxOutput: 1}, nil)
			relay := x.Relay(&agent, http.StatusOK, http.Header{})
			for rest := []byte(reply); len(rest) > 0; rest = rest[min(piece, len(rest)):] {
				if _, err := relay.Write(rest[:min(piece, len(rest))]); err != nil {
					t.Fatal(err)
				}
			}
			if err := relay.Close(); err != nil || agent.String() != reply {
				t.Fatalf("it was passed on as %q, %v", &agent, err)
			}
			return x.tally.usage(x.request, time.Hour)
		}
		whole, inPieces := cost(math.MaxInt), cost(1+int(piece))
		if whole != inPieces || whole.Tokens < 0 || whole.Tokens > 1<<44 {
			t.Fatalf("it costs %v whole, and %v in pieces", whole, inPieces)
		}
	})
}

// FuzzInspect holds that a request which passes has no hosted tool as an ordinary parser reads it.
func FuzzInspect(f *testing.F) {
	for _, seed := range []string{
		`{"model":"m","max_tokens":9,"tools":[{"type":"function","parameters":{"type":"object"}}]}`,
		`{"tools":[{"type":"function","TYPE":"web_search"}]}`, `{"toolſ":[{"type":"mcp"}],"mcp_servers":null}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		if _, err := Inspect(body, nil); err != nil {
			return
		}
		var read struct {
			Tools   []struct{ Type string }
			Servers []json.RawMessage `json:"mcp_servers"`
		}
		if err := json.Unmarshal(body, &read); errors.As(err, new(*json.SyntaxError)) || len(read.Servers) > 0 {
			t.Fatalf("it passed, and is read as %+v, %v", read, err)
		}
		for _, tool := range read.Tools {
			if tool.Type != "" && !runsLocally(tool.Type) {
				t.Fatalf("it passed with the tool %q", tool.Type)
			}
		}
	})
}
