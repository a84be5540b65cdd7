// Package codex is a client of `codex app-server` that does one thing: one turn,
// under Codex's own sandbox, with each approval put to a person. The server's
// other methods, some of which run commands and write files, are never called.
package codex

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
)

// Command returns the command line of the server.
func Command() []string { return []string{"codex", "app-server"} }

// Turn is one instruction.
type Turn struct {
	Dir         string
	Instruction string
	Thread      string // To continue, or "" for a new one.
	Version     string // porta's.
}

// Owner follows a turn, and answers for it. An error ends the turn.
type Owner interface {
	// Opened is told the thread, before the instruction is given.
	Opened(thread string) error
	Observe(Event) error
	// Approve is asked one thing at a time, while Observe goes on. Its context ends when Codex no longer waits.
	Approve(context.Context, Approval) (bool, error)
}

// Outcome is how a turn ended.
type Outcome struct {
	Completed bool
	Answer    string // The last thing that Codex said.
	Error     string
	// Unauthorized says that the model's provider refused the credential.
	Unauthorized bool
}

// ErrTooWide says that the server did not take the settings under which a turn may run.
var ErrTooWide = errors.New("codex would not keep to its sandbox, or to asking its owner")

type session struct {
	*conn
	owner Owner
	calls int

	thread  string
	outcome Outcome
	ended   bool
	changes map[itemKey][]change // Of the items under way.

	asking   sync.WaitGroup
	lastAsk  <-chan struct{} // Closed once the latest approval is answered.
	withdraw sync.Map        // A context.CancelFunc for each approval that waits, by its request's id.
	waiting  chan struct{}   // Has an element for each.
	fail     context.CancelCauseFunc
}

// Run has the server at the ends of from and to take a turn. It closes both
// before it returns, which it does at once when ctx ends. What the turn has started may still run.
func Run(ctx context.Context, from io.ReadCloser, to io.WriteCloser, turn Turn, owner Owner) (Outcome, error) {
	ctx, fail := context.WithCancelCause(ctx)
	hangUp := func() { _, _ = from.Close(), to.Close() }
	context.AfterFunc(ctx, hangUp)
	s := &session{
		conn: newConn(from, to), owner: owner, fail: fail,
		changes: map[itemKey][]change{}, waiting: make(chan struct{}, maxWaiting),
	}
	err := s.take(ctx, turn)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	fail(nil)
	hangUp()
	s.asking.Wait()
	return s.outcome, err
}

func (s *session) take(ctx context.Context, turn Turn) error {
	if _, err := s.call(ctx, "initialize", hello{client{"porta", turn.Version}}); err != nil {
		return err
	}
	if err := s.send(outgoing{Method: "initialized"}); err != nil {
		return err
	}
	if err := s.open(ctx, turn); err != nil {
		return err
	}
	if _, err := s.call(ctx, "turn/start", turnStart{s.thread, turn.inputs()}); err != nil {
		return err
	}
	for !s.ended {
		if _, err := s.step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// open starts or resumes the thread. A resumed one forgets its sandbox and takes
// the configured default, so the settings are always sent, and always checked.
func (s *session) open(ctx context.Context, turn Turn) error {
	method, want := "thread/start", settingsFor(turn.Dir)
	if turn.Thread != "" {
		method, want.Thread, want.ExcludeTurns = "thread/resume", turn.Thread, true
	}
	reply, err := s.call(ctx, method, want)
	if err != nil {
		return err
	}
	got, err := decode[opened](reply)
	if err != nil {
		return err
	}
	if !got.keepsTo(want) {
		return ErrTooWide
	}
	s.thread = got.Thread.ID
	return s.owner.Opened(s.thread)
}

// call sends a request, and serves the server until the reply comes.
func (s *session) call(ctx context.Context, method string, params any) (json.RawMessage, error) {
	s.calls++
	id := strconv.Itoa(s.calls)
	if err := s.send(outgoing{ID: json.RawMessage(id), Method: method, Params: params}); err != nil {
		return nil, err
	}
	for {
		switch m, err := s.step(ctx); {
		case err != nil:
			return nil, err
		case m.Method != "" || string(m.ID) != id:
		case m.Error != nil:
			return nil, fmt.Errorf("codex refused %s: %s", method, m.Error.Message)
		default:
			return m.Result, nil
		}
	}
}

// step receives one message and, unless it is a reply, deals with it.
func (s *session) step(ctx context.Context) (incoming, error) {
	m, err := s.receive()
	switch {
	case err != nil || m.Method == "":
		return m, err
	case m.ID != nil:
		return m, s.serve(ctx, m)
	}
	return m, s.notice(m)
}
