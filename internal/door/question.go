package door

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"porta/internal/config"
	"porta/internal/hint"
	"porta/internal/policy"
	"porta/internal/request"
)

const maxQuestion = 64 << 10

type questionArgs struct {
	Question string `json:"question"`
}

// question is the tool behind Ask. It has no effect: its result is the owner's answer.
type question struct{}

func (question) Plan(_ context.Context, call request.Call) (request.Plan, policy.Rule, error) {
	var args questionArgs
	if err := json.Unmarshal(call.Args, &args); err != nil {
		return request.Plan{}, policy.Rule{}, err
	}
	if args.Question == "" || len(args.Question) > maxQuestion {
		return request.Plan{}, policy.Rule{}, fmt.Errorf("a question has from 1 to %d bytes", maxQuestion)
	}
	return request.Plan{
		Sentence: "The agent asks you a question.",
		Fields:   []request.Field{{Name: "question", Value: args.Question, Quoted: true}},
	}, policy.Rule{Effect: policy.Write}, nil
}

func (question) Execute(context.Context, *request.Request) ([]byte, error) {
	return nil, errors.New("a question is answered, not executed")
}

// Ask puts the agent's question in its owner's inbox.
func (d *Door) Ask(ctx context.Context, caller policy.Caller, run, text string) (*request.Request, error) {
	args, err := json.Marshal(questionArgs{strings.ToValidUTF8(strings.TrimSpace(text), string(utf8.RuneError))})
	if err != nil {
		return nil, err
	}
	caller.Tainted = true // So that it always waits.
	return d.Submit(ctx, question{}, request.Call{Tool: config.QuestionTool, Caller: caller, Run: run, Args: args})
}

// Answer ends a question as done, with the answer for its result.
func (d *Door) Answer(ctx context.Context, id, answer, by string) (*request.Request, error) {
	r, err := d.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	if r.Tool != config.QuestionTool {
		return nil, hint.With(fmt.Errorf("request %s is not a question", id), "use `porta approve %[1]s` or `porta deny %[1]s`", id)
	}
	return d.end(ctx, id, change{to: request.Done, result: []byte(answer), by: by})
}

func notAnAction(id string) error {
	return hint.With(fmt.Errorf("request %s is a question", id), "use `porta answer %s TEXT`", id)
}
