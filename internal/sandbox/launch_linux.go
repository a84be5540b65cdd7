package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"porta/internal/hint"
	"porta/internal/sandbox/birth"
)

// dying is about how long the kernel takes over the death of PID 1. To wait sooner would hold a processor meanwhile.
const dying = 20 * time.Millisecond

// An initProcess is PID 1 as the supervisor sees it.
type initProcess struct {
	*wire
	pid       int
	lastWords *os.File // its stderr, where the Go runtime reports a crash

	// kill ends PID 1, and the kernel ends everything else inside. It signals only once, so never after the id is free again.
	kill func()
	// end kills it, waits until it is gone, and tells how it died.
	end func() syscall.WaitStatus
}

// adopt takes over a child, and gives it its identity.
func adopt(pending birth.Pending, id identity) (*initProcess, error) {
	refusal := func(err error) error { return explainRefusal(fmt.Errorf("cannot make the run's namespaces: %w", err)) }
	child, err := pending()
	if err != nil {
		return nil, refusal(err)
	}
	p := &initProcess{pid: child.PID, lastWords: os.NewFile(uintptr(child.Stderr), "stderr")}
	p.kill = sync.OnceFunc(func() { signalProcess(p.pid, syscall.SIGKILL) })
	p.end = sync.OnceValue(func() syscall.WaitStatus {
		defer close(child.Reaped)
		p.kill()
		return reap(p.pid)
	})
	if p.wire, err = newWire(child.Wire); err != nil {
		return nil, err
	}
	if err = id.mapIDs(child.PID); err == nil {
		err = p.send(message{Verb: doBegin, OwnerIsRoot: ownerIsRoot()})
	}
	if err != nil {
		p.release()
		return nil, refusal(err)
	}
	return p, nil
}

// reap waits for the death of a child.
func reap(pid int) (status syscall.WaitStatus) {
	for {
		if _, err := syscall.Wait4(pid, &status, 0, nil); !errors.Is(err, syscall.EINTR) && (err != nil || !status.Stopped()) {
			return status
		}
	}
}

func (p *initProcess) release() {
	p.kill()
	time.AfterFunc(dying, func() { p.end() })
	p.conn.Close()
	p.lastWords.Close()
}

// next returns PID 1's next message, or why there is none.
func (p *initProcess) next() (message, error) {
	m, err := p.receive()
	if err != nil {
		status := p.end()
		words, _ := io.ReadAll(p.lastWords)
		first, _, _ := strings.Cut(string(words), "\n")
		return m, &lostError{status, first}
	}
	if m.Verb == failed {
		return m, m.Failure.err()
	}
	return m, nil
}

// A lostError means that PID 1 died without saying how the run ended.
type lostError struct {
	status syscall.WaitStatus
	words  string
}

func (e *lostError) Error() string {
	how := fmt.Sprint("exit status ", e.status.ExitStatus())
	if e.status.Signaled() {
		how = fmt.Sprint("signal: ", e.status.Signal())
	}
	return strings.TrimSpace(fmt.Sprintf("the run's first process ended unexpectedly (%s) %s", how, e.words))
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
