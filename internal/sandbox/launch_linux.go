package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"porta/internal/hint"
	"porta/internal/sandbox/birth"
)

// An initProcess is PID 1 as the supervisor sees it.
type initProcess struct {
	*wire
	process   *os.Process
	lastWords *os.File // its stderr, where the Go runtime reports a crash

	gone  chan struct{}
	state *os.ProcessState // set once gone is closed
}

// adopt takes over a child, and gives it its identity.
func adopt(pending birth.Pending, id identity) (*initProcess, error) {
	refusal := func(err error) error { return explainRefusal(fmt.Errorf("cannot make the run's namespaces: %w", err)) }
	child, err := pending()
	if err != nil {
		return nil, refusal(err)
	}
	p := &initProcess{lastWords: os.NewFile(uintptr(child.Stderr), "stderr"), gone: make(chan struct{})}
	if p.wire, err = newWire(child.Wire); err != nil {
		return nil, err
	}
	if err = id.mapIDs(child.PID); err == nil {
		err = p.send(message{Verb: doBegin, OwnerIsRoot: ownerIsRoot()})
	}
	p.process, _ = os.FindProcess(child.PID) // which cannot fail here
	go func() {
		p.state, _ = p.process.Wait()
		close(child.Reaped)
		close(p.gone)
	}()
	if err != nil {
		p.release()
		return nil, refusal(err)
	}
	return p, nil
}

// kill ends PID 1, and the kernel ends everything else inside.
func (p *initProcess) kill() {
	_ = p.process.Kill() // it may be gone already
}

func (p *initProcess) release() {
	p.kill()
	p.conn.Close()
	p.lastWords.Close()
}

// next returns PID 1's next message, or why there is none.
func (p *initProcess) next() (message, error) {
	m, err := p.receive()
	if err != nil {
		p.kill()
		<-p.gone
		words, _ := io.ReadAll(p.lastWords)
		first, _, _ := strings.Cut(string(words), "\n")
		return m, &lostError{p.state, first}
	}
	if m.Verb == failed {
		return m, m.Failure.err()
	}
	return m, nil
}

// A lostError means that PID 1 died without saying how the run ended.
type lostError struct {
	state *os.ProcessState
	words string
}

func (e *lostError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the run's first process ended unexpectedly (%v) %s", e.state, e.words))
}

func (f failure) err() error {
	err := errors.New(f.Text)
	switch {
	case f.Hint != "":
		return hint.With(err, "%s", f.Hint)
	case f.Errno == syscall.ENOSYS:
		return hint.With(err, "runs need Linux 5.12 or later")
	case f.Errno == syscall.EPERM || f.Errno == syscall.EACCES:
		return explainRefusal(err)
	}
	return err
}
