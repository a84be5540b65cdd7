package gateway

import (
	"context"
	"maps"
	"sync"
	"time"

	"porta/internal/store"
	"porta/internal/token"
)

// conversationCache spares a call the database. It is exact, because it is used only with SQLite:
// there this process alone changes a conversation, and a revocation waits out store.RevocationLag.
type conversationCache struct {
	mu      sync.RWMutex
	byToken map[token.Hash]*store.Conversation // Never changed, only replaced.
	// version counts what was forgotten, so that a row read before a change is not remembered after it.
	version     int64
	revocations int64
	goodUntil   time.Time

	renewing sync.Mutex
}

func (c *conversationCache) get(hash token.Hash, now time.Time) (conversation *store.Conversation, version int64, good bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.byToken[hash], c.version, now.Before(c.goodUntil)
}

func (c *conversationCache) put(hash token.Hash, conversation *store.Conversation, version int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.version == version {
		c.byToken[hash] = conversation
	}
}

func (c *conversationCache) forget(conversation *store.Conversation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byToken, conversation.Agent)
	delete(c.byToken, conversation.Confirm)
	c.version++
}

// renew makes the cache good as of now, emptying it if anything has been revoked.
func (c *conversationCache) renew(ctx context.Context, db *store.DB, now time.Time) error {
	c.renewing.Lock()
	defer c.renewing.Unlock()
	if _, _, good := c.get(token.Hash{}, now); good {
		return nil
	}
	revocations, err := db.Revocations(ctx)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byToken == nil || revocations != c.revocations {
		c.byToken, c.revocations = map[token.Hash]*store.Conversation{}, revocations
		c.version++
	}
	c.goodUntil = now.Add(store.RevocationLag)
	return nil
}

// conversationOf returns the conversation of an agent or confirm token as it is now, or store.ErrNotFound.
func (g *gateway) conversationOf(ctx context.Context, hash token.Hash) (*store.Conversation, error) {
	if g.db.Shared() {
		return g.db.ConversationOf(ctx, hash)
	}
	now := time.Now()
	c, version, good := g.cache.get(hash, now)
	if !good {
		if err := g.cache.renew(ctx, g.db, now); err != nil {
			return nil, err
		}
		c, version, _ = g.cache.get(hash, now)
	}
	if c != nil && now.Before(c.Expires) {
		return c, nil
	}
	c, err := g.db.ConversationOf(ctx, hash)
	if err != nil {
		return nil, err
	}
	if !g.inScope(c.Workspace) {
		return nil, store.ErrNotFound
	}
	g.cache.put(hash, c, version)
	return c, nil
}

// change is the one way to change a conversation. It goes through even if the client has gone.
func (g *gateway) change(ctx context.Context, c *store.Conversation, change func(context.Context, *store.Tx) error) error {
	defer g.cache.forget(c)
	ctx = context.WithoutCancel(ctx)
	return g.db.Update(ctx, func(tx *store.Tx) error { return change(ctx, tx) })
}

func (g *gateway) expireConversations(ctx context.Context) error {
	now := time.Now()
	g.cache.mu.Lock()
	maps.DeleteFunc(g.cache.byToken, func(_ token.Hash, c *store.Conversation) bool { return c.Expires.Before(now) })
	g.cache.mu.Unlock()
	if err := g.forgetEnded(ctx); err != nil {
		return err
	}
	if g.db.Shared() {
		if err := g.db.DeleteFullRates(ctx); err != nil {
			return err
		}
	}
	return g.db.DeleteExpiredConversations(ctx)
}
