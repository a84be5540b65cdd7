package front

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/hint"
	"porta/internal/mcp"
	"porta/internal/request"
	"porta/internal/strictjson"
	"porta/internal/upstream"
)

// Outcome is what became of a call: what the door returned for it.
type Outcome struct {
	Request *request.Request
	// Err is a *door.Refusal, a *door.StateError, or a fault of porta's own, whose words the agent is not told.
	Err     error
	TraceID string
	// Later tells the agent how to learn the end of a request that is still open.
	Later string

	// answer spares reading the request's result again, if its server has just given it.
	answer mcp.Object
}

// Decision is what a result's _meta says of a call that is not done.
type Decision struct {
	// State is "refused", or the state of the request.
	State   string `json:"state"`
	Request string `json:"request,omitempty"`
	Rule    string `json:"rule,omitempty"`
	TraceID string `json:"trace_id"`
}

// Keys of a result's _meta. No server can write one that starts like them.
const (
	ownMeta     = "porta/"
	decisionKey = ownMeta + "decision"
	traceKey    = ownMeta + "trace_id"
)

// Result returns an outcome as an MCP tool result, under the configuration that decided it.
func (o Outcome) Result(cfg *config.Config) mcp.Object {
	result, decision := o.tell(cfg)
	meta := slices.DeleteFunc(result.Object("_meta"), func(m mcp.Member) bool {
		return strings.HasPrefix(strictjson.Fold(m.Name), ownMeta)
	})
	if decision.State != string(request.Done) {
		decision.TraceID = o.TraceID
		encoded, _ := json.Marshal(decision) // It is only strings.
		meta = meta.With(decisionKey, encoded)
	}
	return result.With("_meta", meta.With(traceKey, mcp.Quote(o.TraceID)).JSON())
}

func (o Outcome) tell(cfg *config.Config) (mcp.Object, Decision) {
	r := o.Request
	if moved, ok := errors.AsType[*door.StateError](o.Err); ok {
		r = moved.Request
	}
	if r == nil {
		return o.refusal()
	}
	decision := Decision{State: string(r.State), Request: r.ID, Rule: r.Rule}
	if cfg.Tools[r.Tool].MCP != "" && (r.State == request.Done || r.State == request.Failed) {
		if o.answer != nil && len(r.Result) > 0 {
			return o.answer, decision
		}
		if result, err := mcp.Split(r.Result); err == nil { // Else it was cut short, and is told as text.
			return result, decision
		}
	}
	if r.State == request.Done {
		return plainResult(r), decision
	}
	text := r.Status() + ". " + advice(r.State)
	if o.Later != "" {
		text += " " + o.Later
	}
	if len(r.Result) > 0 {
		text += "\n" + string(r.Result)
	}
	return mcp.TextResult(text, true), decision
}

func (o Outcome) refusal() (mcp.Object, Decision) {
	text, rule := "The call was refused, because porta could not decide or record it. Try again later.", "error"
	if down, ok := errors.AsType[*upstream.DownError](o.Err); ok {
		return mcp.TextResult("The call failed, and was not sent: "+down.Error()+". "+advice(request.Failed), true), Decision{State: string(request.Failed)}
	}
	if errors.Is(o.Err, door.ErrNoRequest) {
		text, rule = "There is no such request in this conversation.", "arguments"
	}
	if refusal, ok := errors.AsType[*door.Refusal](o.Err); ok {
		text, rule = refusal.Error()+". It was not done.", refusal.Rule
		if mend := hint.Of(refusal); mend != "" {
			text += " Hint: " + mend
		}
	}
	return mcp.TextResult(text, true), Decision{State: "refused", Rule: rule}
}

// plainResult wraps the output of a command or an HTTP request.
func plainResult(r *request.Request) mcp.Object {
	if len(r.Result) == 0 {
		return mcp.TextResult(r.Status()+".", false)
	}
	result := mcp.TextResult(string(r.Result), false)
	if structured, err := mcp.Split(r.Result); err == nil {
		return result.With("structuredContent", structured.JSON())
	}
	return result
}

func advice(state request.State) string {
	switch state {
	case request.Waiting, request.Approved, request.Running:
		return "Say so, and carry on with other work. It will run once if it is approved; do not report it as done."
	case request.Unknown:
		return "Do not call it again until you have checked whether it happened."
	case request.Failed:
		return "It may be tried again."
	default:
		return "It was not done. Call it again only if the person asks you to."
	}
}
