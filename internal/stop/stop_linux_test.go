package stop

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
)

func TestAskEndsEveryListenerAndWaits(t *testing.T) {
	dir := t.TempDir()
	if err := Ask(t.Context(), dir); !errors.Is(err, ErrIdle) {
		t.Fatalf("before anyone listened: %v", err)
	}
	listen := func(dir string) (context.Context, func()) {
		ctx, done, err := Listen(t.Context(), dir)
		if err != nil {
			t.Fatal(err)
		}
		return ctx, done
	}
	elsewhere, done := listen(t.TempDir())
	defer done()
	var asked atomic.Int32
	for range 2 {
		ctx, done := listen(dir)
		context.AfterFunc(ctx, func() {
			if errors.Is(context.Cause(ctx), ErrAsked) {
				asked.Add(1)
			}
			done()
		})
	}
	if err := Ask(t.Context(), dir); err != nil || asked.Load() != 2 {
		t.Fatalf("Ask returned %v with %d of 2 listeners ended", err, asked.Load())
	}
	if elsewhere.Err() != nil {
		t.Error("another workspace was stopped too")
	}
	if err := Ask(t.Context(), dir); !errors.Is(err, ErrIdle) {
		t.Errorf("after everyone left: %v", err)
	}
}
