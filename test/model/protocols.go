package model

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
)

// readBody undoes the compression that Codex applies under a subscription.
func readBody(r *http.Request) ([]byte, error) {
	if r.Header.Get("Content-Encoding") != "zstd" {
		return io.ReadAll(r.Body)
	}
	plain, err := zstd.NewReader(r.Body)
	if err != nil {
		return nil, err
	}
	defer plain.Close()
	return io.ReadAll(plain)
}

// content is a list of blocks, which both vendors also let be a bare string.
type content []block

type block struct {
	Type, ID, Text string
	ToolUseID      string `json:"tool_use_id"`
	Content        content
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]block)(c))
	}
	*c = content{{Type: "text"}}
	return json.Unmarshal(data, &(*c)[0].Text)
}

func (c content) String() (text string) {
	for _, b := range c {
		text += b.Text
	}
	return text
}

type openAI struct{}

func (openAI) read(body []byte) (c conversation, err error) {
	var request struct {
		Text  struct{ Format *struct{} }
		Input []struct {
			Type, Role string
			CallID     string `json:"call_id"`
			Output     content
		}
	}
	err = json.Unmarshal(body, &request)
	for _, item := range request.Input {
		if item.Type == "function_call_output" {
			c = conversation{lastCall: item.CallID, result: item.Output.String()}
		} else if item.Role == "assistant" {
			c = conversation{}
		}
	}
	c.aside = request.Text.Format != nil
	return c, err
}

func (openAI) write(w http.ResponseWriter, r reply) {
	item := object{"type": "message", "role": "assistant", "id": "msg_" + r.id, "content": []object{{"type": "output_text", "text": r.text}}}
	if r.command != "" {
		arguments := object{"cmd": r.command, "yield_time_ms": 30_000}
		if command, escalates := strings.CutPrefix(r.command, escalateMark); escalates {
			arguments["cmd"], arguments["sandbox_permissions"], arguments["justification"] = command, "require_escalated", "The script says so."
		}
		item = object{"type": "function_call", "name": "exec_command", "call_id": r.id, "arguments": encode(arguments)}
	}
	if tool, arguments, isCall := r.mcpCall(); isCall {
		item["namespace"], item["name"], item["arguments"] = "mcp__porta", tool, arguments
	}
	usage := r.usage.asOpenAI("input", "output")
	writeEvents(w,
		object{"type": "response.created", "response": object{"id": "resp_" + r.id}},
		object{"type": "response.output_item.done", "item": item},
		object{"type": "response.completed", "response": object{"id": "resp_" + r.id, "usage": usage}},
	)
}

func (openAI) writeLimit(w http.ResponseWriter, resets time.Time) {
	writeJSON(w, http.StatusTooManyRequests, object{"error": object{
		"type": "usage_limit_reached", "message": "The usage limit has been reached", "plan_type": "plus",
		"resets_at": resets.Unix(), "resets_in_seconds": int(time.Until(resets).Seconds()),
	}})
}

type anthropic struct{}

func (anthropic) read(body []byte) (c conversation, err error) {
	type tool struct{ Name string }
	var request struct {
		Tools    []tool
		Messages []struct {
			Role    string
			Content content
		}
	}
	err = json.Unmarshal(body, &request)
	for _, message := range request.Messages {
		if message.Role == "assistant" {
			c = conversation{}
		}
		for _, b := range message.Content {
			if b.Type == "tool_result" {
				c = conversation{lastCall: b.ToolUseID, result: b.Content.String()}
			}
		}
	}
	c.aside = !slices.Contains(request.Tools, tool{"Bash"})
	return c, err
}

func (anthropic) write(w http.ResponseWriter, r reply) {
	start, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": r.text}, "end_turn"
	if r.command != "" {
		start = object{"type": "tool_use", "id": r.id, "name": "Bash", "input": object{}}
		delta = object{"type": "input_json_delta", "partial_json": encode(object{"command": r.command})}
		stop = "tool_use"
	}
	if tool, arguments, isCall := r.mcpCall(); isCall {
		start["name"], delta["partial_json"] = "mcp__porta__"+tool, arguments
	}
	writeEvents(w,
		object{"type": "message_start", "message": object{
			"id": "msg_" + r.id, "type": "message", "role": "assistant", "model": "scripted", "content": []object{},
			"usage": object{"input_tokens": r.usage.Input, "cache_read_input_tokens": r.usage.Cached, "output_tokens": 1},
		}},
		object{"type": "content_block_start", "index": 0, "content_block": start},
		object{"type": "content_block_delta", "index": 0, "delta": delta},
		object{"type": "content_block_stop", "index": 0},
		object{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": object{"output_tokens": r.usage.Output}},
		object{"type": "message_stop"},
	)
}

func (anthropic) writeLimit(w http.ResponseWriter, resets time.Time) {
	w.Header().Set("Anthropic-Ratelimit-Unified-Status", "rejected")
	w.Header().Set("Anthropic-Ratelimit-Unified-Representative-Claim", "five_hour")
	w.Header().Set("Anthropic-Ratelimit-Unified-Reset", strconv.FormatInt(resets.Unix(), 10))
	w.Header().Set("X-Should-Retry", "false")
	writeJSON(w, http.StatusTooManyRequests, object{"type": "error", "error": object{
		"type": "rate_limit_error", "message": "This request would exceed your account's rate limit.",
	}})
}
