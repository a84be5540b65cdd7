package front

import (
	"context"
	"fmt"
	"strings"

	"porta/internal/mcp"
	"porta/internal/policy"
	"porta/internal/request"
)

const (
	confirmKey = "porta_confirm"
	// The form has a field because some clients accept an empty one without showing it.
	confirmForm = `{"type":"object","properties":{"confirm":{"type":"boolean","title":%q,"default":false}},"required":["confirm"]}`
	// maxShown is more than a person reads in a dialogue. A longer request waits for another way of answering.
	maxShown = 16 << 10
)

// mayConfirm reports whether the person at this client is the one to answer r, and can be asked.
func (v *visit) mayConfirm(r *request.Request) bool {
	modes := v.request.Capabilities.Object("elicitation")
	if !v.Screen || modes == nil || len(modes) > 0 && modes.Get("form") == nil {
		return false
	}
	if own, ok := v.caller.(Confirmer); ok {
		return own.MayAnswer(r)
	}
	return r.Approver == policy.Customer
}

// confirmation returns the question to put to the client about an outcome, or nil.
func (v *visit) confirmation(ctx context.Context, o Outcome) mcp.Object {
	r := o.Request
	if o.Err != nil || r.State != request.Waiting || !v.mayConfirm(r) {
		return nil
	}
	var page strings.Builder
	if _, err := v.door.Show(ctx, &page, r); err != nil || page.Len() > maxShown {
		return nil
	}
	yes := r.Caller.Language.Choose("Yes, do this", "Sim, fazer isto")
	form := mcp.Object{}.With("message", mcp.Quote(page.String())).With("requestedSchema", fmt.Appendf(nil, confirmForm, yes))
	return mcp.Object{}.With(confirmKey, mcp.Question("elicitation/create", form))
}

// confirm asks a client that has a session, for as long as the request waits.
func (v *visit) confirm(ctx context.Context, r *request.Request, question mcp.Object) Outcome {
	waiting, cancel := context.WithDeadline(ctx, r.Expires)
	defer cancel()
	answers, _ := v.request.Ask(waiting, question) // With no answer the request stands as it does.
	return v.settle(ctx, r.ID, r.Hash, answers)
}

func (v *visit) settle(ctx context.Context, id, hash string, answers mcp.Object) Outcome {
	answer := answers.Object(confirmKey)
	switch action, choice := answer.Text("action"), string(answer.Object("content").Get("confirm")); {
	case action == "accept" && choice == "true":
		return v.caller.Answer(ctx, id, hash, true)
	case action == "decline" || action == "accept" && choice == "false":
		return v.caller.Answer(ctx, id, hash, false)
	}
	return v.caller.Outcome(ctx, id)
}

// confirmationState needs no signature, and no memory of one replica's: the door
// holds it to the caller, to the hash and to a single use.
func confirmationState(r *request.Request) string { return r.ID + ":" + r.Hash }

func (v *visit) resumeConfirmation(ctx context.Context, tool string) (Outcome, error) {
	id, _, _ := strings.Cut(v.request.Params.Text("requestState"), ":")
	o := v.caller.Outcome(ctx, id)
	if r := o.Request; o.Err != nil || !v.mayConfirm(r) || r.Tool != tool || confirmationState(r) != v.request.Params.Text("requestState") {
		return o, mcp.BadState()
	}
	return v.settle(ctx, id, o.Request.Hash, v.request.Params.Object("inputResponses")), nil
}
