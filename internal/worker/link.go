package worker

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"porta/internal/clock"
	"porta/internal/durable"
	"porta/internal/hint"
	"porta/internal/state"
	"porta/internal/task"
	"porta/internal/token"
)

const (
	// The pause after a failure doubles from firstPause to longestPause.
	firstPause, longestPause = 100 * time.Millisecond, 30 * time.Second
	// leastPoll paces a relay that answers a long poll at once, with nothing.
	leastPoll = time.Second

	pairing = "make a token on the relay's machine with `porta token create --role worker home`, and give it to `porta worker pair` here"
)

func home(dir state.Dir) string        { return dir.Join("worker") }
func pairingFile(dir state.Dir) string { return dir.Join("worker", "pairing.json") }

// Pair tries a token at the configured relay, and keeps it if it is good.
func Pair(ctx context.Context, o Options, text string) error {
	cfg, err := o.config()
	if err != nil {
		return err
	}
	if role, _ := token.Parse(text); role != token.Worker { // Another credential is not the relay's to see.
		return hint.With(errors.New("that is not a worker's token"), pairing)
	}
	client := task.Client{Relay: cfg.Worker.Relay.String(), Token: text}
	if err := client.Announce(ctx, statusOf(cfg)); errors.Is(err, task.ErrUnpaired) {
		return hint.With(err, pairing)
	} else if err != nil {
		return hint.With(err, "check that `porta relay` runs, and that [worker] relay is its address")
	}
	return durable.WriteJSON(pairingFile(o.Home.State), client)
}

// link is the way to the relay.
type link struct {
	task.Client
	say  func(format string, args ...any)
	down atomic.Bool
}

// dial returns the link to a relay. A token goes only to the relay that it was paired with.
func dial(o Options, relay string) (*link, error) {
	client, _, err := durable.ReadJSON[task.Client](pairingFile(o.Home.State))
	if err == nil && client.Relay != relay {
		err = hint.With(fmt.Errorf("this worker is not paired with %s", relay), pairing)
	}
	return &link{Client: client, say: o.Say}, err
}

// persist repeats an exchange, ever less often, until it succeeds, ctx ends or the token is refused.
func (l *link) persist(ctx context.Context, exchange func() error) error {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		switch err := exchange(); {
		case err == nil:
			if l.down.Swap(false) {
				l.say("the relay answers again")
			}
			return nil
		case errors.Is(err, task.ErrUnpaired):
			return hint.With(err, pairing)
		case ctx.Err() == nil && !l.down.Swap(true):
			l.say("no use of the relay for now, and trying again: %v", err)
		}
		if err := clock.Sleep(ctx, pause/2+rand.N(pause/2)); err != nil {
			return err
		}
	}
}

// poll persists with a long poll, and repeats it until it has news.
func (l *link) poll(ctx context.Context, exchange func() (news bool, err error)) error {
	for {
		began, news := time.Now(), false
		err := l.persist(ctx, func() (err error) { news, err = exchange(); return err })
		if err != nil || news {
			return err
		}
		if err := clock.Sleep(ctx, leastPoll-time.Since(began)); err != nil {
			return err
		}
	}
}
