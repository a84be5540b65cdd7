package gateway

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"porta/internal/audit"
	"porta/internal/mask"
	"porta/internal/request"
	"porta/internal/store"
)

// knowledge is what the log must not show of each conversation. It outlasts
// the cached row, so that the facts which a call looked up are masked in later turns too.
type knowledge struct{ byConversation sync.Map }

func (g *gateway) personal(c *store.Conversation) *mask.Known {
	found, ok := g.known.byConversation.Load(c.Conversation)
	if !ok {
		found, _ = g.known.byConversation.LoadOrStore(c.Conversation, c.Personal)
	}
	if g.db.Shared() { // The row is fresh, and has what every replica has learnt.
		return c.Personal
	}
	return found.(*mask.Known)
}

// shareLearnt has the other replicas mask the facts that a call looked up, if any is new.
func (g *gateway) shareLearnt(ctx context.Context, call request.Call, before []mask.Learnt) {
	news := slices.DeleteFunc(call.Personal.Learnt(), func(l mask.Learnt) bool { return slices.Contains(before, l) })
	if len(news) == 0 {
		return
	}
	if err := g.db.AddLearnt(context.WithoutCancel(ctx), call.Caller.Conversation, news); err != nil {
		g.Complain(fmt.Errorf("trace %s: keeping what its facts add to masking: %w", call.TraceID, err))
	}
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
	call.Personal = g.personal(c)
	return g.Door.LogText(x.ctx, kind, call, text, gen.Config.Log.Text && len(gen.Config.Canaries.Find(text)) == 0)
}
