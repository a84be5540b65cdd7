package door

import (
	"context"
	"fmt"

	"porta/internal/policy"
	"porta/internal/request"
)

// Historian is a Tool whose expressions may ask what came before a call.
type Historian interface {
	// Recalls returns what its own expressions need.
	Recalls() policy.Recall
	// Remembered reports whether any expression may later ask if it was used.
	Remembered() bool
}

// Recall gives a call's caller the past that its tool needs, unless it has one.
func (d *Door) Recall(ctx context.Context, tool Tool, call *request.Call) (err error) {
	if h, ok := tool.(Historian); ok && h.Recalls() != (policy.Recall{}) && call.Caller.Past == nil {
		call.Caller.Past, err = d.DB.Past(ctx, *call, h.Recalls())
	}
	return err
}

// remember comes before an effect, so that no result is seen while its tool is missing from `called`.
func (d *Door) remember(ctx context.Context, tool Tool, r *request.Request) error {
	if h, ok := tool.(Historian); ok && h.Remembered() {
		if err := d.DB.AddCalled(ctx, r.Call); err != nil {
			return fmt.Errorf("it was not started, because its use could not be recorded: %w", err)
		}
	}
	return nil
}
