package toolbox

import (
	"context"

	"porta/internal/trace"
)

// Traced returns a context whose calls carry a caller's trace context, less a tracestate that holds a canary.
func (b *Box) Traced(ctx context.Context, c trace.Context) context.Context {
	if c.State != "" && len(b.Config.Canaries.Find(c.State)) > 0 {
		c.State = ""
	}
	return trace.With(ctx, c)
}
