package door

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"porta/internal/audit"
	"porta/internal/mask"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/store"
	"porta/internal/strictjson"
)

// excerptBytes is how much the log keeps of a call's arguments.
const excerptBytes = 120

// describe returns what the log keeps of a call, less its text and its decision.
func (d *Door) describe(ctx context.Context, call request.Call) (audit.Call, error) {
	digest, ready := d.digests.Get().(hash.Hash)
	if !ready {
		key, err := d.DB.Key(ctx, "log")
		if err != nil {
			return audit.Call{}, err
		}
		digest = hmac.New(sha256.New, key)
	}
	defer d.digests.Put(digest)
	digest.Reset()
	digest.Write(call.Args)
	return audit.Call{
		Profile: call.Caller.Profile, Actor: call.Caller.Actor, Conversation: call.Caller.Conversation, Tainted: call.Caller.Tainted,
		Size: len(call.Args), Digest: hex.EncodeToString(digest.Sum(nil)[:16]),
	}, nil
}

// explain adds the decision to an event about the call, with every text masked.
func (j *judgement) explain(event audit.Event) audit.Event {
	if j.content.Unquoted {
		return j.explainUnquoted(event)
	}
	known := j.content.Personal.Learn(j.content.Facts)
	call := j.logged
	args := known.Read(j.content.Args, excerptBytes)
	call.Excerpt = args.Excerpt()
	call.Checks = j.describedChecks(func(in *policy.Input, path string) string { return maskedValue(known, args, in, path) })
	for i, check := range call.Checks {
		if strings.HasPrefix(check.Result, "error") {
			call.Checks[i].Result = known.Excerpt(check.Result, audit.MaxText)
		}
	}
	event.Decision, event.Approver, event.Rule, event.Detail, event.Call = j.Verdict, j.Approver, j.Rule, j.Reason, call.Encode()
	if j.Verdict == policy.Refuse { // Only then can the reason quote the call, and the tool's name be the model's invention.
		event.Detail, event.Tool = known.Excerpt(j.Reason, audit.MaxText), j.content.Personal.Excerpt(event.Tool, excerptBytes)
	}
	return event
}

func (j *judgement) explainUnquoted(event audit.Event) audit.Event {
	event.Decision, event.Approver, event.Rule, event.Call = j.Verdict, j.Approver, j.Rule, j.logged.Encode()
	event.Detail, event.Tool = "nothing of this call is quoted, since it holds a canary", j.content.Personal.Excerpt(event.Tool, excerptBytes)
	return event
}

// maskedValue is in.Describe, masked. A text is searched past its cut, since half a number shows no checksum.
func maskedValue(known *mask.Known, args mask.Reading, in *policy.Input, path string) string {
	const room = len(` = ""`) + policy.BriefBytes
	if strings.HasPrefix(path, "caller.") { // The line names its caller anyway.
		return in.Describe(path)
	}
	value, _ := in.Lookup(path)
	text, isText := value.(string)
	if !isText {
		return path + known.ExcerptFrom(in.Describe(path), len(path), room)
	}
	if name, isArgument := strings.CutPrefix(path, "args."); isArgument { // Which has often been searched already.
		start, whole := policy.Brief(text)
		quoted, _ := jsontext.AppendQuote(make([]byte, 0, 2*room), start)
		if masked, found := args.After(`"`+name+`":`, string(quoted[:len(quoted)-1])); found && whole {
			return path + " = " + masked + `"`
		} else if found {
			return path + " = " + masked + "…"
		}
	}
	return path + known.ExcerptFrom(path+" = "+strconv.Quote(text[:min(len(text), audit.MaxText)]), len(path), room)
}

// note logs a decision that changes nothing, and so may share a flush.
func (d *Door) note(ctx context.Context, kind audit.Kind, j *judgement) error {
	return d.record(ctx, j.explain(audit.OfCall(kind, j.content.Call)))
}

func (d *Door) record(ctx context.Context, event audit.Event) error {
	if d.Journal != nil {
		return d.Journal.Record(ctx, event)
	}
	return d.DB.Record(ctx, event)
}

// LogText logs that a message passed in the conversation of a call: its size, a keyed digest and, if keep is set, its text, masked.
func (d *Door) LogText(ctx context.Context, kind audit.Kind, call request.Call, text string, keep bool) error {
	call.Args = []byte(text)
	described, err := d.describe(ctx, call)
	if err != nil {
		return err
	}
	event := audit.OfCall(kind, call)
	event.Call = described.Encode()
	if keep {
		event.Detail = call.Personal.Excerpt(text, audit.MaxMessage)
	}
	return d.record(ctx, event)
}

// loadPersonal finds what must be masked of a stored request. Once its conversation has ended, that is all its text.
func (d *Door) loadPersonal(ctx context.Context, r *request.Request) error {
	if r.Caller.Conversation == "" {
		return nil
	}
	switch c, err := d.DB.Conversation(ctx, r.Caller.Conversation); {
	case err == nil:
		r.Personal = c.Personal
	case errors.Is(err, store.ErrNotFound):
		args, _ := strictjson.Object(r.Args) // They were read before, unless they are erased.
		r.Personal = r.Personal.Learn(args)
	default:
		return err
	}
	return nil
}
