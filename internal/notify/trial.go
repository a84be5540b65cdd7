package notify

import (
	"context"
	"crypto/rand"
	"time"

	"porta/internal/audit"
	"porta/internal/store"
)

// SendTest sends a notice that tells of nothing, at once and past the outbox.
func (r Receiver) SendTest(ctx context.Context) error {
	about := audit.About{TraceID: audit.NewTraceID(), Workspace: r.Config.Place.Root, Detail: "this is a test"}
	return r.Send(ctx, store.Message{ID: "msg_" + rand.Text(), Notice: audit.Notice{Topic: "test", Time: time.Now().UTC(), About: about}})
}
