package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// grace is how long a command has between TERM and KILL.
const grace = 2 * time.Second

// A Sandbox is one run. Call Build, Start and Wait once each, in that order, and
// Close in any case. Stop and Pause may be called from any goroutine after Build.
type Sandbox struct {
	init     *initProcess
	identity identity
	mapping  func() (*os.File, error) // for the stand-in

	spec         Spec
	plan         *plan
	limits       limits
	stdio        *stdio
	listeners    []net.Listener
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

// Launch starts PID 1 in namespaces of its own and returns without waiting for it.
func Launch() (*Sandbox, error) {
	s := &Sandbox{identity: bestIdentity(), paused: make(chan struct{}, 1), done: make(chan struct{})}
	var err error
	if s.init, err = launchInit(s.identity); err != nil && s.identity == asStandIn {
		s.identity = asOwner // root in a container may lack the right to map a second id
		s.init, err = launchInit(s.identity)
	}
	if err != nil {
		return nil, err
	}
	if s.identity == asStandIn {
		s.mapping = sync.OnceValues(standInMapping)
		go s.mapping() //nolint:errcheck // Build collects the result
	}
	return s, nil
}

var errCannotLend = errors.New("a mount cannot be id-mapped")

// Build puts up the walls. Nothing runs behind them until Start.
func (s *Sandbox) Build(spec Spec) (Listeners, error) {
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
		if again, err = launchInit(asOwner); err == nil {
			s.init, s.identity = again, asOwner
			reply, err = s.build()
		}
	}
	if err != nil {
		return Listeners{}, err
	}
	s.placeholders = reply.Paths

	sockets := reply.files[:len(spec.TCP)+len(spec.Unix)]
	defer closeAll(sockets)
	if len(reply.files) > len(sockets) {
		s.stdio.terminal.master = reply.files[len(sockets)]
	}
	for _, socket := range sockets {
		listener, err := net.FileListener(socket)
		if err != nil {
			return Listeners{}, err
		}
		s.listeners = append(s.listeners, listener)
	}
	if s.limits, err = impose(spec.Ceilings, s.init.process.Pid); err != nil {
		return Listeners{}, err
	}
	all := slices.Clone(s.listeners)
	return Listeners{TCP: slices.Clip(all[:len(spec.TCP)]), Unix: all[len(spec.TCP):]}, nil
}

func (s *Sandbox) build() (message, error) {
	s.tell(message{Verb: doBuild, Plan: *s.plan})
	for {
		reply, err := s.init.next()
		if err != nil || reply.Verb == built {
			return reply, err
		}
		mapping, err := s.mapping()
		if err == nil {
			err = lend(reply.files, mapping)
		}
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
		s.stdio.close()
		signal.Stop(signals)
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
			s.init.kill()
			<-s.init.gone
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
	case s.limits.modes.Memory == Enforced && s.init.state.Sys().(syscall.WaitStatus).Signal() == unix.SIGKILL:
		end.Ceiling = Memory
	default:
		return message{}, lost
	}
	return message{Verb: ended, Outcome: end}, nil
}

// suspendKey stands among the signals for a command stopped from its own terminal.
const suspendKey = syscall.Signal(-1)

func (s *Sandbox) forward(signals <-chan os.Signal) {
	for {
		select {
		case <-s.done:
			return
		case sig := <-signals:
			switch sig {
			case unix.SIGWINCH:
				s.stdio.terminal.resize()
			case unix.SIGTSTP:
				s.suspend(false)
			case suspendKey:
				// Without a key pressed, the command would be stopping the owner's job by itself.
				if s.stdio.terminal.justTyped() {
					s.suspend(true)
				}
				s.tell(message{Verb: doContinue})
			default:
				s.forwarded.Store(int32(sig.(syscall.Signal)))
				s.tell(message{Verb: doSignal, Number: int64(sig.(syscall.Signal))})
			}
		}
	}
}

// suspend stops the run and this process, and returns when the owner's shell continues it.
func (s *Sandbox) suspend(wholeJob bool) {
	defer s.Pause()()
	if t := s.stdio.terminal; t != nil {
		defer t.handBack()()
	}
	stopSelf(wholeJob)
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
	s.init.kill()
	if s.running.Load() {
		<-s.done
	} else if s.stdio != nil {
		s.stdio.close()
	}
	s.init.release()
	closeAll(s.listeners)
	if s.mapping != nil {
		if mapping, err := s.mapping(); err == nil {
			mapping.Close()
		}
	}
	return s.removePlaceholders()
}

// removePlaceholders takes away the mount points made in the private folders,
// unless the run has filled them.
func (s *Sandbox) removePlaceholders() error {
	if len(s.placeholders) == 0 {
		return nil
	}
	for _, m := range s.plan.writable() {
		if m.Target != Home && m.Target != Tmp {
			continue
		}
		root, err := os.OpenRoot(m.Source)
		if errors.Is(err, os.ErrNotExist) {
			continue
		} else if err != nil {
			return fmt.Errorf("remove mount points: %w", err)
		}
		for _, path := range slices.Backward(s.placeholders) {
			if !within(path, m.Target) {
				continue
			}
			name := path[len(m.Target)+1:]
			if info, err := root.Lstat(name); err == nil && (info.IsDir() || info.Size() == 0) {
				_ = root.Remove(name) // a folder that is not empty stays
			}
		}
		root.Close()
	}
	s.placeholders = nil
	return nil
}
