package gateway

import (
	"context"
	"slices"
	"sync"

	"porta/internal/audit"
	"porta/internal/mask"
	"porta/internal/store"
)

// knowledge is what the log must not show of each conversation. It outlasts
// the cached row, so that the facts which a call looked up are masked in later turns too.
type knowledge struct{ byConversation sync.Map }

func (k *knowledge) of(c *store.Conversation) *mask.Known {
	found, ok := k.byConversation.Load(c.Conversation)
	if !ok {
		found, _ = k.byConversation.LoadOrStore(c.Conversation, c.Personal)
	}
	return found.(*mask.Known)
}

// forgetEnded drops all that this process remembers of conversations that have ended, whichever replica ended them.
func (g *gateway) forgetEnded(ctx context.Context) error {
	remembered := g.origins.Conversations()
	for id := range g.known.byConversation.Range {
		remembered = append(remembered, id.(string))
	}
	slices.Sort(remembered)
	ended, err := g.db.EndedAmong(ctx, slices.Compact(remembered))
	for _, id := range ended {
		g.known.byConversation.Delete(id)
		g.origins.Forget(id)
		g.front.Forget(id)
	}
	return err
}

// logMessage logs a turn or a reply. Its text is kept only with [log] text, masked, and if it holds no canary.
func (g *gateway) logMessage(x *exchange, gen *generation, c *store.Conversation, kind audit.Kind, text string) error {
	call := x.call(c, "")
	call.Personal = g.known.of(c)
	return g.Door.LogText(x.ctx, kind, call, text, gen.Config.Log.Text && len(gen.Config.Canaries.Find(text)) == 0)
}
