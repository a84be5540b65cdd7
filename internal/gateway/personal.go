package gateway

import (
	"sync"
	"sync/atomic"
	"time"

	"porta/internal/audit"
	"porta/internal/mask"
	"porta/internal/store"
)

// knowledge is what the log must not show of each conversation. It outlasts
// the cached row, so that the facts which a call looked up are masked in later turns too.
type knowledge struct{ byConversation sync.Map }

type known struct {
	*mask.Known
	expires atomic.Int64
}

func (k *knowledge) of(c *store.Conversation) *mask.Known {
	found, ok := k.byConversation.Load(c.Conversation)
	if !ok {
		found, _ = k.byConversation.LoadOrStore(c.Conversation, &known{Known: c.Personal})
	}
	entry := found.(*known)
	entry.expires.Store(c.Expires.Unix())
	return entry.Known
}

func (k *knowledge) expire(now time.Time) {
	for conversation, entry := range k.byConversation.Range {
		if entry.(*known).expires.Load() < now.Unix() {
			k.byConversation.Delete(conversation)
		}
	}
}

// logMessage logs a turn or a reply. Its text is kept only with [log] text, masked, and if it holds no canary.
func (g *gateway) logMessage(x *exchange, gen *generation, c *store.Conversation, kind audit.Kind, text string) error {
	call := x.call(c, "")
	call.Personal = g.known.of(c)
	return g.Door.LogText(x.ctx, kind, call, text, gen.Config.Log.Text && len(gen.Config.Canaries.Find(text)) == 0)
}
