package toolbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/strictjson"
)

// lookUp fetches a call's facts, afresh. The agent never sees them.
func (t *Tool) lookUp(ctx context.Context, call request.Call) (map[string]any, error) {
	if len(t.Def.Facts) == 0 {
		return nil, nil
	}
	ctx, cancel := t.withTimeout(door.Unattended(ctx))
	defer cancel()
	facts := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(t.Def.Facts)) {
		fact, err := t.fetch(ctx, call, t.Def.Facts[name])
		switch {
		case errors.Is(err, door.ErrUnavailable) || errors.Is(err, door.ErrUnknown):
			return nil, fmt.Errorf("the records are %w; try again later", door.ErrUnavailable)
		case err != nil:
			return nil, missingFact(name, err)
		}
		facts[name] = fact
	}
	return facts, nil
}

func missingFact(name string, cause error) error {
	return &door.FactError{Err: fmt.Errorf("the fact %s is missing from the records: %w", name, cause)}
}

func (t *Tool) fetch(ctx context.Context, call request.Call, fact config.Fact) (any, error) {
	args, err := evaluate(fact.Setters, policy.Input{Caller: call.Caller, Args: call.Values})
	if err != nil {
		return nil, err
	}
	lookup := request.Call{Tool: fact.Tool, Caller: call.Caller, TraceID: call.TraceID}
	if err := setArgs(&lookup, args); err != nil {
		return nil, err
	}
	backend := Backend(serverTool{t.box.sources.Servers, t.Def.MCP, fact.Tool})
	if source := t.box.tools[fact.Tool]; source != nil {
		backend = source.backend
		if err := source.checkLookup(&lookup); err != nil {
			return nil, err
		}
	}
	output, err := backend.Execute(ctx, &request.Request{Content: request.Content{Call: lookup}})
	if err != nil {
		return nil, err
	}
	if _, fromServer := backend.(serverTool); fromServer {
		output = structured(output)
	}
	return strictjson.Parse(output)
}

// checkLookup holds a lookup to the tool's types, though not to its rules, which are for the agent.
func (t *Tool) checkLookup(lookup *request.Call) error {
	err := t.complete(lookup)
	if err == nil && t.Def.MCP == "" {
		err = checkTyped(t.Def.Args, *lookup)
	}
	if err == nil {
		_, err = t.backend.Describe(*lookup)
	}
	return err
}

// structured returns the structured part of an MCP result, or else its text, where older servers put their JSON.
func structured(output []byte) []byte {
	var result struct {
		StructuredContent json.RawMessage
		Content           []struct{ Text string }
	}
	if json.Unmarshal(output, &result) == nil && result.StructuredContent == nil && len(result.Content) > 0 {
		return []byte(result.Content[0].Text)
	}
	return result.StructuredContent
}
