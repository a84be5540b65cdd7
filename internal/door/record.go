package door

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"porta/internal/audit"
	"porta/internal/request"
)

// excerptBytes is how much of a call's arguments the log keeps.
const excerptBytes = 120

func callEvent(kind audit.Kind, call request.Call) audit.Event {
	return audit.Event{
		Kind: kind, TraceID: call.TraceID, Workspace: call.Caller.Workspace, Run: call.Run,
		Account: call.Caller.Account, Tool: call.Tool,
	}
}

func stateEvent(r *request.Request) audit.Event {
	event := callEvent(audit.Kind("request."+r.State), r.Call)
	event.Request, event.Subject = r.ID, r.Hash
	return event
}

// describe returns what the log keeps of a call, less its decision.
func (d *Door) describe(ctx context.Context, call request.Call) (audit.Call, error) {
	key, err := d.DB.Key(ctx, "log")
	if err != nil {
		return audit.Call{}, err
	}
	digest := hmac.New(sha256.New, key)
	digest.Write(call.Args)
	return audit.Call{
		Profile: call.Caller.Profile, Actor: call.Caller.Actor, Conversation: call.Caller.Conversation, Tainted: call.Caller.Tainted,
		Size: len(call.Args), Digest: hex.EncodeToString(digest.Sum(nil)[:16]),
		Excerpt: strings.ToValidUTF8(string(call.Args[:min(len(call.Args), excerptBytes)]), ""),
	}, nil
}

// explain adds the decision to an event about the call.
func (j *judgement) explain(event audit.Event) audit.Event {
	call := j.logged
	call.Approver, call.Checks = j.Approver, j.Checks
	event.Decision, event.Rule, event.Detail, event.Call = j.Verdict, j.Rule, j.Reason, call.Encode()
	return event
}

// note logs a decision that changes nothing, and so may share a flush.
func (d *Door) note(ctx context.Context, kind audit.Kind, j *judgement) error {
	event := j.explain(callEvent(kind, j.content.Call))
	if d.Journal != nil {
		return d.Journal.Record(ctx, event)
	}
	return d.DB.Record(ctx, event)
}
