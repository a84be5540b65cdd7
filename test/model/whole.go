package model

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// wantsWhole reports whether a request says "stream": false. Its reply is then text, in one document.
func wantsWhole(body []byte) bool {
	request := struct{ Stream bool }{true}
	return json.Unmarshal(body, &request) == nil && !request.Stream
}

func (openAI) whole(r reply) object {
	return object{
		"id": "resp_" + r.id, "object": "response",
		"output": []object{{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": r.text}}}},
		"usage":  r.usage.asOpenAI("input", "output"),
	}
}

func (anthropic) whole(r reply) object {
	return object{
		"id": "msg_" + r.id, "type": "message", "role": "assistant", "content": []object{{"type": "text", "text": r.text}},
		"usage": object{"input_tokens": r.usage.Input, "cache_read_input_tokens": r.usage.Cached, "output_tokens": r.usage.Output},
	}
}

func (u Usage) asOpenAI(input, output string) object {
	return object{
		input + "_tokens":         u.Input + u.Cached,
		input + "_tokens_details": object{"cached_tokens": u.Cached},
		output + "_tokens":        u.Output,
		"total_tokens":            u.Input + u.Cached + u.Output,
	}
}

// chat is OpenAI's Chat Completions, in which the model only talks.
type chat struct{}

func (chat) read([]byte) (conversation, error) { return conversation{}, nil }

func (chat) whole(r reply) object {
	return object{
		"id": "chatcmpl_" + r.id, "object": "chat.completion", "usage": r.usage.asOpenAI("prompt", "completion"),
		"choices": []object{{"index": 0, "finish_reason": "stop", "message": object{"role": "assistant", "content": r.text}}},
	}
}

func (chat) write(w http.ResponseWriter, r reply) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, chunk := range []object{
		{"choices": []object{{"index": 0, "finish_reason": "stop", "delta": object{"role": "assistant", "content": r.text}}}},
		{"choices": []object{}, "usage": r.usage.asOpenAI("prompt", "completion")},
	} {
		chunk["id"], chunk["object"] = "chatcmpl_"+r.id, "chat.completion.chunk"
		fmt.Fprintf(w, "data: %s\n\n", encode(chunk))
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}

func (chat) writeLimit(w http.ResponseWriter, resets time.Time) { openAI{}.writeLimit(w, resets) }
