package toolbox

import (
	"context"
	"strings"

	"porta/internal/door"
	"porta/internal/library"
	"porta/internal/request"
)

// Screen refuses a call that holds the canary of a collection which its caller may not read. Whoever's the canary is,
// it marks the call so that the log quotes none of it. More is other text that came with the call.
func (b *Box) Screen(ctx context.Context, d *door.Door, call *request.Call, more ...Argument) error {
	canaries := b.Config.Canaries
	if len(canaries) == 0 {
		return nil
	}
	texts := []string{call.Tool, string(call.Args)}
	for _, word := range more {
		texts = append(texts, word.Name, word.File, string(word.Value))
	}
	found := canaries.Find(strings.Join(texts, "\n"))
	if found == nil {
		return nil
	}
	if call.Unquoted = true; canaries.Find(call.Tool) != nil {
		call.Tool = "a call"
	}
	if err := library.WithholdFound(ctx, d.DB, b.Config, call.Caller, call.TraceID, found); err != nil {
		return d.Refuse(ctx, *call, "canary", err)
	}
	return nil
}
