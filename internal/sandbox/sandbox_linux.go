package sandbox

import (
	"errors"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"porta/internal/sandbox/birth"
)

// grace is how long a command has between TERM and KILL.
const grace = 2 * time.Second

// A Sandbox is one run. Call Build, Start and Wait once each, in that order, and
// Close in any case. Stop and Pause may be called from any goroutine after Build.
type Sandbox struct {
	launched chan struct{}
	init     *initProcess // nil if it could not be launched
	lender   lender
	lends    bool // PID 1 was launched with a stand-in

	spec         Spec
	plan         *plan
	limits       limits
	stdio        *stdio
	placeholders []string

	running   atomic.Bool
	cause     atomic.Pointer[error]
	forwarded atomic.Int32
	pausing   sync.Mutex
	paused    chan struct{}

	done   chan struct{}
	result Result
	err    error
}

// Launch has PID 1 started in namespaces of its own, and returns at once. If the
// kernel refuses, Build says so.
func Launch() (*Sandbox, error) { return Adopt(birth.Begin()), nil }

// Adopt is Launch for a PID 1 that is already under way.
func Adopt(pending birth.Pending) *Sandbox {
	s := &Sandbox{paused: make(chan struct{}, 1), done: make(chan struct{}), launched: make(chan struct{})}
	go func() {
		defer close(s.launched)
		id := bestIdentity()
		s.init, s.err = adopt(pending, id)
		if s.lends = id == asStandIn && s.err == nil; id == asStandIn && !s.lends { // root in a container may lack the right to map a second id
			s.init, s.err = adopt(birth.Begin(), asOwner)
		}
	}()
	return s
}

// Prepare begins a part of Build's work, and returns at once. It need not be called.
func (s *Sandbox) Prepare() {
	s.lender.preparing.Go(func() {
		if <-s.launched; s.lends {
			_, _ = s.lender.mapping(owner{}) // lend meets any error again
		}
	})
}

var errCannotLend = errors.New("a mount cannot be id-mapped")

// Build puts up the walls. Nothing runs behind them until Start.
func (s *Sandbox) Build(spec Spec) (Listeners, error) {
	if <-s.launched; s.init == nil {
		return Listeners{}, s.err
	}
	defer s.lender.close()
	var err error
	if s.plan, err = newPlan(spec); err != nil {
		return Listeners{}, err
	}
	s.spec, s.stdio = spec, newStdio(spec)
	s.plan.Streams = s.stdio.streams

	reply, err := s.build()
	if errors.Is(err, errCannotLend) {
		s.init.release()
		var again *initProcess
		if again, err = adopt(birth.Begin(), asOwner); err == nil {
			s.init = again
			reply, err = s.build()
		}
	}
	if err != nil {
		return Listeners{}, err
	}
	s.placeholders = reply.Paths

	tcp, sockets := len(spec.TCP), len(spec.TCP)+len(spec.Unix)
	if len(reply.files) > sockets {
		s.stdio.terminal.master = reply.files[sockets]
	}
	if s.limits, err = impose(spec, s.init.pid); err != nil {
		closeAll(reply.files[:sockets])
		return Listeners{}, err
	}
	return Listeners{TCP: reply.files[:tcp:tcp], Unix: reply.files[tcp:sockets:sockets]}, nil
}

func (s *Sandbox) build() (message, error) {
	s.tell(message{Verb: doBuild, Plan: *s.plan})
	for {
		reply, err := s.init.next()
		if err != nil || reply.Verb == built {
			return reply, err
		}
		err = s.lender.lend(reply.files)
		closeAll(reply.files)
		if err != nil {
			return reply, errCannotLend
		}
		s.tell(message{Verb: doAttach})
	}
}

// tell sends PID 1 a message. If PID 1 is gone, whoever awaits its reply learns why.
func (s *Sandbox) tell(m message, files ...*os.File) {
	_ = s.init.send(m, files...)
}

// Start executes the command; an [*ExecError] means that it is missing or not
// runnable. From here until the run ends, TERM, HUP and INT sent to this process
// go to the command, and TSTP suspends the whole run.
func (s *Sandbox) Start() error {
	pipes, err := s.stdio.open(func(total int64) { s.tell(message{Verb: doCharge, Number: total}) })
	if err != nil {
		return err
	}
	signals := make(chan os.Signal, 8)
	for _, sig := range s.stdio.signals(unix.SIGTERM, unix.SIGHUP, unix.SIGINT, unix.SIGTSTP) {
		if !signal.Ignored(sig) { // as under nohup
			signal.Notify(signals, sig)
		}
	}
	if s.limits.events != nil {
		pipes = append(pipes, s.limits.events)
	}
	s.tell(message{Verb: doStart}, pipes...)
	s.running.Store(true)
	closeAll(pipes)

	reply, err := s.init.next()
	if err == nil && reply.Verb == notRunnable {
		err = &ExecError{Command: s.spec.Command[0], Errno: syscall.Errno(reply.Number)}
	}
	if err != nil {
		s.init.kill()
		signal.Stop(signals)
		s.stdio.close()
		s.err = err
		close(s.done)
		return err
	}
	if s.cause.Load() != nil {
		s.stop()
	}
	go s.forward(signals)
	go func() {
		s.result, s.err = s.supervise(signals)
		go signal.Stop(signals) // first, so that porta can be interrupted if nobody reads its output
		s.stdio.close()
		close(s.done)
	}()
	return nil
}

// supervise listens to PID 1 until the run has ended.
func (s *Sandbox) supervise(signals chan<- os.Signal) (Result, error) {
	began := time.Now()
	for {
		m, err := s.init.next()
		if _, lost := errors.AsType[*lostError](err); lost {
			m, err = s.inquest(err, time.Since(began))
		}
		if err != nil {
			s.init.end()
			return Result{}, err
		}
		switch m.Verb {
		case paused:
			s.paused <- struct{}{}
		case remasked:
			if s.spec.Remasked != nil {
				s.spec.Remasked(m.Paths[0])
			}
		case suspended:
			select {
			case signals <- suspendKey:
			default:
			}
		default:
			result := Result{
				Code: m.Outcome.Code, Ceiling: m.Outcome.Ceiling, Usage: m.Outcome.Usage,
				Signal: syscall.Signal(s.forwarded.Load()), Modes: s.limits.modes,
			}
			if m.Outcome.Stopped {
				result.Cause = *s.cause.Load()
			}
			return result, nil
		}
	}
}

// inquest accounts for a PID 1 that was killed by Stop, or by the kernel for want of memory.
func (s *Sandbox) inquest(lost error, took time.Duration) (message, error) {
	end := outcome{Code: 128 + int(unix.SIGKILL), Usage: Usage{Time: took}}
	switch {
	case s.cause.Load() != nil:
		end.Stopped = true
	case s.limits.modes.Memory == Enforced && s.init.end().Signal() == unix.SIGKILL:
		end.Ceiling = Memory
	default:
		return message{}, lost
	}
	return message{Verb: ended, Outcome: end}, nil
}

// Wait returns once every process of the run is dead and its output is delivered.
// An error means that the run was ended because a wall could not be kept up.
func (s *Sandbox) Wait() (Result, error) {
	if !s.running.Load() {
		return Result{}, errors.New("the command was not started")
	}
	<-s.done
	return s.result, s.err
}

// Stop ends the run: TERM to every process, and KILL after a short grace. It
// returns at once. The first cause given becomes the result's.
func (s *Sandbox) Stop(cause error) {
	if s.cause.CompareAndSwap(nil, &cause) && s.running.Load() {
		s.stop()
	}
}

func (s *Sandbox) stop() {
	s.tell(message{Verb: doStop})
	time.AfterFunc(5*grace, s.init.kill)
}

// Pause stops every process of the run until resume is called. Pauses may overlap.
// The time ceiling keeps counting.
func (s *Sandbox) Pause() (resume func()) {
	if !s.running.Load() {
		return func() {}
	}
	s.pausing.Lock()
	defer s.pausing.Unlock()
	s.tell(message{Verb: doPause})
	select {
	case <-s.paused:
	case <-s.done:
	}
	return sync.OnceFunc(func() { s.tell(message{Verb: doResume}) })
}

// Close kills whatever still runs and releases the sandbox. It does not wait for
// the kernel to take the empty namespaces apart, which takes longer than a short run.
func (s *Sandbox) Close() error {
	if <-s.launched; s.init == nil {
		return nil
	}
	s.init.kill()
	if s.running.Load() {
		<-s.done
	} else if s.stdio != nil {
		s.stdio.close()
	}
	s.init.release()
	s.lender.close()
	return s.removePlaceholders()
}
