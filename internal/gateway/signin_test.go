package gateway

import (
	"testing"
	"testing/synctest"
	"time"

	"porta/internal/config"
	"porta/internal/store"
	"porta/internal/token"
	"porta/internal/toolbox"
)

func TestATokenThatPollsWithoutPauseIsSlowedAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gen := &generation{Box: &toolbox.Box{Config: config.Default(config.Place{})}}
		flood := func(hash token.Hash) (served int) {
			for served < 1000 && gen.takeChatter(hash) == nil {
				served++
			}
			return served
		}
		atOnce, another := flood(token.Hash{1}), flood(token.Hash{2})
		time.Sleep(time.Second)
		later := flood(token.Hash{1})
		tooSoon, _ := (&gateway{db: new(store.DB)}).takeRate(t.Context(), gen, "A-1")
		if atOnce != 510 || another != 510 || later != 102 || tooSoon != nil {
			t.Errorf("%d were served at once, %d of another token's, and %d a second later", atOnce, another, later)
		}
		gen.Config.Limits.Rate = config.Rate{}
		if lifted := flood(token.Hash{1}); lifted != 1000 {
			t.Errorf("with no rate, %d were served", lifted)
		}
	})
}

func TestAnApplicationThatRunsAwayIsSlowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gen := &generation{Box: &toolbox.Box{Config: config.Default(config.Place{})}}
		served := 0
		for served < 60_000 && gen.takeOwn(token.Hash{1}) == nil {
			served++
		}
		if served != 50_000 || gen.takeOwn(token.Hash{2}) != nil {
			t.Errorf("%d were served at once, or another token was refused", served)
		}
		if gen.Config.Limits.Rate = (config.Rate{}); gen.takeOwn(token.Hash{1}) != nil {
			t.Error("with no rate, it is still refused")
		}
	})
}
