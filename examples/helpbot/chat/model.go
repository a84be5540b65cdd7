package chat

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
)

// Message is one message of Chat Completions.
type Message struct {
	Role       string     `json:"role"`
	Content    string     `json:"content"`
	ToolCalls  []ToolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
}

// ToolCall is one call of the model's.
type ToolCall struct {
	ID       string   `json:"id"`
	Type     string   `json:"type"`
	Function Function `json:"function"`
}

// Function is what the model wants called. The arguments are JSON.
type Function struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// Model gives the next message of a talk. Nothing that it says or calls is trusted.
type Model func(ctx context.Context, messages []Message, tools json.RawMessage) (Message, error)

// Completions returns a model behind a Chat Completions server.
func Completions(baseURL, key, model string) Model {
	type body struct {
		Model    string          `json:"model"`
		Messages []Message       `json:"messages"`
		Tools    json.RawMessage `json:"tools"`
	}
	return func(ctx context.Context, messages []Message, tools json.RawMessage) (Message, error) {
		reply, err := post[struct{ Choices []struct{ Message Message } }](ctx, baseURL+"/chat/completions", key, body{model, messages, tools})
		switch {
		case err != nil:
			return Message{}, fmt.Errorf("the model: %s", err.Error()) // Its status must not pass for one of porta's.
		case len(reply.Choices) == 0:
			return Message{}, errors.New("the model gave no reply")
		}
		return reply.Choices[0].Message, nil
	}
}

const maxSteps = 8

// converse lets the model call tools until it has something to say, which ends the messages. porta decides each call.
func converse(ctx context.Context, model Model, c *conversation, messages []Message) ([]Message, error) {
	tools, err := c.tools(ctx)
	if err != nil {
		return nil, err
	}
	for range maxSteps {
		message, err := model(ctx, messages, tools)
		if messages = append(messages, message); err != nil || len(message.ToolCalls) == 0 {
			return messages, err
		}
		for _, call := range message.ToolCalls {
			result, err := c.call(ctx, call)
			if err != nil {
				return nil, err
			}
			messages = append(messages, Message{Role: "tool", ToolCallID: call.ID, Content: result.text()})
		}
	}
	return nil, fmt.Errorf("the model was still calling tools after %d steps", maxSteps)
}
