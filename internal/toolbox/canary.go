package toolbox

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"porta/internal/door"
	"porta/internal/library"
	"porta/internal/request"
)

// Screen refuses a call that holds the canary of a collection which its caller may not read. Whatever the collection,
// it marks the call so that the log quotes none of it. Words are arguments that are not yet in the call.
func (b *Box) Screen(ctx context.Context, d *door.Door, call *request.Call, words ...Argument) error {
	found := b.conceal(call, call.Args, words)
	err := library.WithholdFound(ctx, d.DB, b.Config, call.Caller, call.TraceID, found)
	if errors.Is(err, library.ErrWithheld) {
		return d.Refuse(ctx, *call, "canary", err)
	}
	return err
}

var errResultWithheld = fmt.Errorf("its result is withheld: %w", library.ErrWithheld)

// screenResult drops a result that holds the canary of a collection which its caller may not read.
// An effect keeps its state, so that nobody repeats what was done. A read is nothing but its result, and fails.
func (b *Box) screenResult(ctx context.Context, r *request.Request, output []byte, failure error) ([]byte, error) {
	if len(b.Config.Canaries) == 0 {
		return output, failure
	}
	switch {
	case library.Withhold(ctx, b.sources.DB, b.Config, r.Caller, r.TraceID, fmt.Sprintln(string(output), failure)) == nil:
		return output, failure
	case errors.Is(failure, door.ErrUnknown):
		return nil, fmt.Errorf("%w; %w", door.ErrUnknown, errResultWithheld)
	case failure == nil && r.ID != "":
		return nil, nil
	}
	return nil, errResultWithheld
}

// Concealed returns a call as it may be logged if it is refused before it is screened. It reads
// only the start, which is far more than the log quotes, so a flood of long calls costs little.
func (b *Box) Concealed(call request.Call) request.Call {
	const start = 2 << 10
	call.Tool = call.Tool[:min(len(call.Tool), start)]
	b.conceal(&call, call.Args[:min(len(call.Args), start)], nil)
	return call
}

func (b *Box) conceal(call *request.Call, args []byte, words []Argument) (collections []string) {
	canaries := b.Config.Canaries
	if len(canaries) == 0 {
		return nil
	}
	texts := []string{call.Tool, string(args)}
	for _, word := range words {
		texts = append(texts, word.Name, word.File, string(word.Value))
	}
	collections = canaries.Find(strings.Join(texts, "\n"))
	if call.Unquoted = collections != nil; call.Unquoted && canaries.Find(call.Tool) != nil {
		call.Tool = "a call"
	}
	return collections
}
