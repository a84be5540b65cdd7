package meter

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"strings"
	"time"
)

// A step is what an event means to the agent.
type step int

const (
	talks step = iota // text or thinking
	acts              // part of a tool call, or something unknown
	ends
)

// An event is a streamed event or a whole reply, in any dialect.
type event struct {
	Type  string
	Usage *usage

	Response *event // OpenAI Responses
	Output   []block
	Item     json.RawMessage

	Choices []struct { // Chat Completions
		Text           string
		Delta, Message chatMessage
		FinishReason   string `json:"finish_reason"`
	}

	Message      *event // Anthropic Messages
	Content      []block
	ContentBlock block `json:"content_block"`

	Delta json.RawMessage
}

type chatMessage struct {
	Content, Reasoning string
	ReasoningContent   string                     `json:"reasoning_content"`
	ToolCalls          []struct{ Function block } `json:"tool_calls"`
}

type usage struct {
	Input         int64 `json:"input_tokens"`
	Prompt        int64 `json:"prompt_tokens"`
	CacheCreation int64 `json:"cache_creation_input_tokens"` // beside Input
	CacheRead     int64 `json:"cache_read_input_tokens"`     // beside Input
	Output        int64 `json:"output_tokens"`
	Completion    int64 `json:"completion_tokens"`
	Total         int64 `json:"total_tokens"`

	InputDetails  cached `json:"input_tokens_details"`  // part of Input
	PromptDetails cached `json:"prompt_tokens_details"` // part of Prompt
}

// maxReported is past any ceiling, and keeps a provider's figures from overflowing into a refund.
const maxReported = 1 << 40

type cached struct {
	Tokens int64 `json:"cached_tokens"`
}

// A tally follows one reply.
type tally struct {
	input, output int64 // as last reported
	inputKnown    bool
	unreported    int // bytes of output since then
	itemBytes     int // bytes already counted of the output item in progress
	calls         []block
	ended         bool
}

// usage estimates whatever the provider has not reported. A model bills for
// thinking that it never shows, so a reply that was cut also counts by its time.
func (t *tally) usage(r Request, took time.Duration) Usage {
	input, output := t.input, t.output+estimate(int64(t.unreported))
	if !t.inputKnown {
		input = estimate(r.size)
	}
	if !t.ended {
		output = max(output, min(int64(took.Seconds())*tokensPerSecond, cmp.Or(r.maxOutput, leastReply)))
	}
	return Usage{Tokens: input + output, Estimated: !t.inputKnown || output > t.output}
}

func estimate(size int64) int64 { return (size + bytesPerToken - 1) / bytesPerToken }

// produced counts a piece of output, which is at least one token.
func (t *tally) produced(size int) {
	if size > 0 {
		t.unreported += max(size, bytesPerToken)
		t.itemBytes += size
	}
}

func (t *tally) report(u *usage) {
	if u == nil || *u == (usage{}) {
		return
	}
	for _, n := range []*int64{
		&u.Input, &u.Prompt, &u.CacheCreation, &u.CacheRead, &u.Output, &u.Completion, &u.Total, &u.InputDetails.Tokens, &u.PromptDetails.Tokens,
	} {
		*n = min(max(*n, 0), maxReported)
	}
	input, output := cmp.Or(u.Input, u.Prompt), cmp.Or(u.Output, u.Completion)
	if input == 0 && output == 0 {
		input = u.Total
	}
	t.inputKnown = t.inputKnown || input+u.CacheCreation+u.CacheRead > 0
	t.input = max(t.input, input-u.InputDetails.Tokens-u.PromptDetails.Tokens+u.CacheCreation)
	t.output, t.unreported = max(t.output, output), 0
}

// read takes the data of one event, or a whole reply.
func (t *tally) read(data []byte, whole bool) step {
	switch {
	case len(data) == 0:
		return talks
	case string(data) == "[DONE]":
		t.ended = true
		return ends
	}
	var e event
	// After any other error, a field of another type was skipped and the rest were read.
	if errors.As(json.Unmarshal(data, &e), new(*json.SyntaxError)) {
		t.produced(len(data))
		return acts
	}
	t.ended = t.ended || whole
	if whole {
		t.produced(len(data))
	}
	step := max(t.readChoices(&e), t.readTyped(&e))
	for _, b := range append(e.Output, e.Content...) {
		t.begin(b)
	}
	for _, holder := range []*event{&e, e.Response, e.Message} {
		if holder != nil {
			t.report(holder.Usage)
		}
	}
	t.ended = t.ended || step == ends
	return step
}

func (t *tally) readChoices(e *event) step {
	step := talks
	for _, choice := range e.Choices {
		delta := choice.Delta
		t.produced(len(choice.Text) + len(delta.Content) + len(delta.Reasoning) + len(delta.ReasoningContent))
		for _, call := range append(delta.ToolCalls, choice.Message.ToolCalls...) {
			step = max(step, acts)
			t.produced(len(call.Function.Arguments))
			t.begin(block{Name: call.Function.Name})
			t.extend(call.Function.Arguments)
		}
		if choice.FinishReason != "" {
			step = ends
		}
	}
	return step
}

func (t *tally) readTyped(e *event) step {
	switch e.Type {
	case "response.completed", "response.incomplete", "response.failed", "message_delta", "message_stop":
		return ends
	case "response.output_item.done":
		var item block
		_ = json.Unmarshal(e.Item, &item) // as in read
		t.produced(len(e.Item) - t.itemBytes)
		t.itemBytes = 0
		return t.begin(item)
	case "content_block_start":
		return t.begin(e.ContentBlock)
	case "content_block_delta":
		var delta struct {
			Text, Thinking string
			PartialJSON    string `json:"partial_json"`
		}
		_ = json.Unmarshal(e.Delta, &delta) // as in read
		t.produced(len(delta.Text) + len(delta.Thinking) + len(delta.PartialJSON))
		t.extend(delta.PartialJSON)
	default:
		t.produced(len(bytes.Trim(e.Delta, `"`)))
		if strings.Contains(e.Type, "call") && strings.HasSuffix(e.Type, ".done") {
			return acts
		}
	}
	return talks
}
