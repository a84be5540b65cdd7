// Package replicas tests porta as it is operated: real servers behind a round-robin balancer, on a real PostgreSQL.
package replicas

import (
	"testing"

	"porta/test/database"
	"porta/test/rig"
	"porta/test/served"
	"porta/test/shop"
)

func TestMain(m *testing.M) { rig.Main(m) }

// hang starts a write, and returns its request's id once it hangs at the shop.
func hang(s *shop.Shop, c served.Conversation) (id string, result <-chan served.Result) {
	return s.Hang(func() served.Result { return c.Call("memo", to("hang")) })
}

func to(place string) served.Object { return served.Object{"to": place} }

func on(address string) string { return "\n[serve]\ndatabase = \"" + address + "\"\n" }

// startShop serves the shop's tools from three replicas.
func startShop(t *testing.T) (*served.Fleet, *shop.Shop) {
	t.Helper()
	t.Parallel()
	w := rig.New(t)
	s := shop.Open(w)
	return served.StartFleet(w, s.TOML+served.NoLimits+on(database.Postgres(t)), 3), s
}

func want[T comparable](tb testing.TB, what string, got, wanted T) {
	tb.Helper()
	if got != wanted {
		tb.Fatalf("%s: %v, want %v", what, got, wanted)
	}
}
