package store_test

import (
	"testing"
	"time"

	"porta/internal/store"
	"porta/test/database"
)

func TestUsesOfAnAllowanceAddUpAndComeBack(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		db, start := open(), time.Now()
		for _, step := range []struct {
			what             string
			perDay, at, owed int64 // The times are in hours.
		}{
			{"the first", 1, 0, 2},
			{"another at once", 1, 0, 4},
			{"after some has come back", 1, 3, 3},
			{"with the clock set back", 1, -100, 5},
			{"of another size", 2, -100, 2},
			{"after all has come back", 1, 0, 2},
		} {
			owed, err := db.UseAllowance(t.Context(), store.Allowance{Account: "A-1", PerDay: step.perDay}, 2*time.Hour, start.Add(time.Duration(step.at)*time.Hour))
			if want := time.Duration(step.owed) * time.Hour; err != nil || owed != want {
				t.Errorf("%s: %v, %v; want %v", step.what, owed, err, want)
			}
		}
	})
}
