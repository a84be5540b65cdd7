// Package loop starts one run after another, until there is a reason to stop.
package loop

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize/english"

	"porta/internal/clock"
	"porta/internal/store"
)

// Limits say when a loop ends. A zero value sets no limit.
type Limits struct {
	Until    time.Time
	Cycles   int
	Idle     int    // cycles in a row that changed nothing
	StopFile string // the loop ends once this exists
}

// A Briefer writes what each cycle reads on its standard input.
type Briefer interface {
	Brief(ctx context.Context) (string, error)
	// Heard says that the last brief was acted on, so its news need not be told again.
	Heard() error
}

// A Loop is cycle after cycle, each one a run.
type Loop struct {
	Limits
	Briefer
	// Cycle makes one run, and ends it gracefully when ctx ends.
	Cycle func(ctx context.Context, brief string) (*store.Run, error)
	// Say tells the owner what the loop is doing.
	Say func(format string, args ...any)
}

// An End says how a loop ended.
type End struct {
	Why    string
	Cycles int
	// Exit is the exit code of the last cycle that was not stopped, or a signal's.
	Exit int
}

// DefaultStopFile is the file in the workspace whose presence ends a loop.
const DefaultStopFile = ".porta-stop"

// limitMargin allows for a provider's clock that is behind ours.
const limitMargin = 2 * time.Second

// Run returns when a limit or a ceiling is reached, or ctx ends. An error means that a cycle could not start.
func (l *Loop) Run(ctx context.Context) (end End, err error) {
	if !l.Until.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, l.Until)
		defer cancel()
	}
	end, err = l.cycles(ctx)
	if sig, ok := errors.AsType[signalled](context.Cause(ctx)); ok {
		end.Exit = 128 + int(sig.Signal)
	}
	return end, err
}

func (l *Loop) cycles(ctx context.Context) (end End, err error) {
	for idle := 0; ; {
		if end.Why = l.reasonToEnd(ctx, end.Cycles, idle); end.Why != "" {
			return end, nil
		}
		run, err := l.cycle(ctx, end.Cycles+1)
		switch {
		case err != nil && run == nil && ctx.Err() != nil: // It was stopped before it began.
			continue
		case err != nil:
			return end, err
		case wasLimited(run):
			if !l.sleepUntil(ctx, run.LimitedUntil.Add(limitMargin)) {
				end.Why = "the usage limit lasts past the end time"
				return end, nil
			}
			continue
		}
		end.Cycles++
		if idle++; run.Changed {
			idle = 0
		}
		if run.Ending != store.Stopped {
			end.Exit = run.Exit
		}
		if run.Ending != store.Exited {
			end.Why = l.cutShort(ctx, run)
			return end, nil
		}
	}
}

func (l *Loop) cycle(ctx context.Context, number int) (*store.Run, error) {
	brief, err := l.Brief(ctx)
	if err != nil {
		return nil, err
	}
	l.Say("cycle %d", number)
	run, err := l.Cycle(ctx, brief)
	if err != nil {
		return run, err
	}
	// A cycle that failed and left no trace may never have reached the model.
	if run.Changed || run.Exit == 0 && run.LimitedUntil.IsZero() {
		err = l.Heard()
	}
	return run, err
}

// wasLimited reports whether a usage limit ended the run, or would end the next.
func wasLimited(run *store.Run) bool {
	lifted := run.LimitedUntil
	return run.Ending == store.Exited && (lifted.After(time.Now()) || run.Exit != 0 && lifted.After(run.Started))
}

func (l *Loop) reasonToEnd(ctx context.Context, cycles, idle int) string {
	switch {
	case l.Cycles > 0 && cycles >= l.Cycles:
		return "that was the last cycle asked for"
	case l.Idle > 0 && idle >= l.Idle:
		return english.Plural(idle, "cycle", "") + " in a row changed nothing"
	}
	return l.interruption(ctx)
}

// interruption returns a reason to end that comes from outside the cycles, or "".
func (l *Loop) interruption(ctx context.Context) string {
	// Round drops the monotonic clock, which stands still while the machine is suspended.
	if !l.Until.IsZero() && !time.Now().Round(0).Before(l.Until) {
		return "the end time has come"
	}
	if ctx.Err() != nil {
		return context.Cause(ctx).Error()
	}
	if _, err := os.Lstat(l.StopFile); err == nil {
		return fmt.Sprintf("%s exists; remove it to loop again", l.StopFile)
	}
	return ""
}

func (l *Loop) cutShort(ctx context.Context, run *store.Run) string {
	switch {
	case run.Ending == store.HitCeiling:
		return fmt.Sprintf("the %s ceiling was hit", run.Ceiling)
	case ctx.Err() != nil:
		return l.interruption(ctx)
	}
	return "the cycle was stopped"
}

// sleepUntil waits out a usage limit, and reports false if the loop would end first.
func (l *Loop) sleepUntil(ctx context.Context, reset time.Time) bool {
	if !l.Until.IsZero() && reset.After(l.Until) {
		return false
	}
	l.Say("the model's usage limit was reached; sleeping until %s", reset.Local().Format("Mon 15:04:05"))
	for time.Now().Round(0).Before(reset) && l.interruption(ctx) == "" {
		_ = clock.Sleep(ctx, min(time.Second, time.Until(reset))) // The end of ctx is an interruption.
	}
	return true
}
