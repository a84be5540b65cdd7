package e2e

import (
	"strings"
	"testing"

	"porta/test/database"
	"porta/test/rig"
	"porta/test/served"
	"porta/test/shop"
)

// servedShop is a gateway before a shop.
type servedShop struct {
	*served.Gateway
	*shop.Shop
	toml string
}

func newShop(t *testing.T, more string) *servedShop {
	t.Helper()
	w := rig.New(t)
	s := shop.Open(w)
	return &servedShop{served.Start(w, s.TOML+more), s, s.TOML + more}
}

// onEachDatabase runs a test on a shop that keeps its state in SQLite, and on one that keeps it in PostgreSQL.
func onEachDatabase(t *testing.T, more string, test func(*testing.T, *servedShop)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		test(t, newShop(t, more))
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(t, newShop(t, more+"\n[serve]\ndatabase = \""+database.Postgres(t)+"\"\n"))
	})
}

func (s *servedShop) wantGot(suffix string, want int) {
	s.Helper()
	if got := s.Got(suffix); len(got) != want {
		s.Fatalf("the shop got %d requests for %q, want %d: %v", len(got), suffix, want, got)
	}
}

// hang starts a write that hangs at the shop, and returns once it is there.
func (s *servedShop) hang(c served.Conversation, id string) <-chan served.Result {
	_, result := s.Hang(func() served.Result { return c.CallAs(id, "note", noteTo("hang")) })
	return result
}

func (s *servedShop) waitToSay(text string) {
	s.Helper()
	s.Eventually("porta serve says "+text, func() bool { return strings.Contains(s.Messages(), text) })
}

func noteTo(place string) served.Object { return served.Object{"to": place, "count": 1} }
