package loop

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	_ "time/tzdata"

	"porta/internal/store"
)

type listener struct{ heard int }

func (*listener) Brief(context.Context) (string, error) { return "", nil }
func (l *listener) Heard() error                        { l.heard++; return nil }

// play returns a loop whose cycles take an hour each and go as script says,
// one letter a cycle, the last of them over and over.
func play(t *testing.T, limits Limits, script string) (*Loop, *listener) {
	told, n := &listener{}, 0
	cycle := func(ctx context.Context, _ string) (*store.Run, error) {
		letter := script[min(n, len(script)-1)]
		n++
		select {
		case <-ctx.Done():
			return &store.Run{Ending: store.Stopped, Exit: 143}, nil
		case <-time.After(time.Hour):
		}
		run := &store.Run{Ending: store.Exited}
		switch letter {
		case 'c':
			run.Changed = true
		case 'f':
			run.Exit = 7
		case 'l':
			run.Exit, run.LimitedUntil = 1, time.Now().Add(5*time.Hour)
		case 't':
			run.Ending, run.Ceiling, run.Exit = store.HitCeiling, "tokens", 124
		case 'x':
			return nil, errors.New("cannot start")
		}
		return run, nil
	}
	return &Loop{Limits: limits, Briefer: told, Cycle: cycle, Say: t.Logf}, told
}

func TestEndings(t *testing.T) {
	for _, test := range []struct {
		name, script        string // c changed, n nothing, f failed, l usage limit, t token ceiling
		limits              Limits
		until, took         time.Duration
		why                 string
		cycles, exit, heard int
	}{
		{name: "count", script: "c", limits: Limits{Cycles: 4, Idle: 3}, took: 4 * time.Hour, why: "last cycle", cycles: 4, heard: 4},
		{name: "idle cycles count in a row", script: "nncn", limits: Limits{Idle: 3}, took: 6 * time.Hour, why: "changed nothing", cycles: 6, heard: 6},
		{name: "a failure is outlived", script: "fc", limits: Limits{Cycles: 2}, took: 2 * time.Hour, why: "last cycle", cycles: 2, heard: 1},
		{name: "failing for good", script: "f", limits: Limits{Idle: 3}, took: 3 * time.Hour, why: "changed nothing", cycles: 3, exit: 7},
		{name: "ceiling", script: "ct", took: 2 * time.Hour, why: "tokens ceiling", cycles: 2, exit: 124, heard: 1},
		{name: "the end time cuts a cycle", script: "c", until: 90 * time.Minute, took: 90 * time.Minute, why: "end time", cycles: 2, heard: 1},
		{name: "a usage limit is slept through", script: "lc", limits: Limits{Cycles: 1, Idle: 1}, took: 7*time.Hour + limitMargin, why: "last cycle", cycles: 1, heard: 1},
		{name: "a usage limit past the end", script: "l", until: 3 * time.Hour, took: time.Hour, why: "usage limit"},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				if test.until > 0 {
					test.limits.Until = start.Add(test.until)
				}
				loop, told := play(t, test.limits, test.script)
				end, err := loop.Run(t.Context())
				if err != nil || !strings.Contains(end.Why, test.why) || end.Cycles != test.cycles || end.Exit != test.exit ||
					time.Since(start) != test.took || told.heard != test.heard {
					t.Errorf("got %+v, %v after %v with %d briefs heard; want %+v", end, err, time.Since(start), told.heard, test)
				}
			})
		})
	}
}

func TestACycleThatCannotStartEndsTheLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loop, _ := play(t, Limits{}, "cx")
		if end, err := loop.Run(t.Context()); err == nil || end.Cycles != 1 {
			t.Errorf("got %+v, %v", end, err)
		}
	})
}

func TestASleepingLoopCanBeEnded(t *testing.T) {
	stopFile := filepath.Join(t.TempDir(), "stop")
	for why, interrupt := range map[string]func(context.CancelCauseFunc){
		"asked":  func(cancel context.CancelCauseFunc) { cancel(errors.New("asked")) },
		"exists": func(context.CancelCauseFunc) { _ = os.WriteFile(stopFile, nil, 0o600) },
	} {
		synctest.Test(t, func(t *testing.T) {
			defer os.Remove(stopFile)
			ctx, cancel := context.WithCancelCause(t.Context())
			time.AfterFunc(61*time.Minute, func() { interrupt(cancel) })
			start := time.Now()
			loop, _ := play(t, Limits{StopFile: stopFile}, "l")
			if end, err := loop.Run(ctx); err != nil || !strings.Contains(end.Why, why) || time.Since(start) > 62*time.Minute {
				t.Errorf("%s: got %+v, %v after %v", why, end, err, time.Since(start))
			}
		})
	}
}

func TestUntil(t *testing.T) {
	zone, err := time.LoadLocation("Europe/Lisbon")
	if err != nil {
		t.Fatal(err)
	}
	start := time.Date(2030, 10, 26, 22, 0, 0, 0, zone) // The clocks go back in this night.
	for text, want := range map[string]time.Duration{
		"90m": 90 * time.Minute, "23:30": 90 * time.Minute, "07:00": 10 * time.Hour, "7:00": 10 * time.Hour,
		"7AM": 10 * time.Hour, "22:00": 25 * time.Hour, "2030-10-27T07:00:00Z": 10 * time.Hour,
	} {
		var u Until
		if err := u.Set(text); err != nil || u.From(start).Sub(start) != want || u.Longest(start) < want {
			t.Errorf("%s: %v, %v; want %v", text, u.From(start).Sub(start), err, want)
		}
	}
	for _, text := range []string{"", "7", "-1h", "0s", "25:00", "dawn", "2030-02-30 07:00"} {
		if new(Until).Set(text) == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
