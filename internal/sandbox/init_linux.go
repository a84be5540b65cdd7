package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"porta/internal/hint"
	"porta/internal/sandbox/birth"
)

const hostname = "porta"

// Init must be called before all else: by package early, and in TestMain of tests that launch a
// sandbox. In a process that Launch started it becomes PID 1 and never returns.
func Init() {
	if len(os.Args) != 1 || os.Args[0] != birth.Name || os.Getpid() != 1 {
		return
	}
	// This thread only holds the parent-death signal, which a change of credentials would clear.
	// The work is not tied to a thread, so each message wakes one and not two.
	runtime.LockOSThread()
	w, err := newWire(birth.WireFD)
	if err != nil || tieToSupervisor() != nil {
		os.Exit(1)
	}
	go serveAndExit(w)
	select {}
}

func serveAndExit(w *wire) {
	if err := serve(w); err != nil {
		killAll()
		errno, _ := errors.AsType[syscall.Errno](err)
		_ = w.send(message{Verb: failed, Failure: failure{err.Error(), hint.Of(err), errno}}) // nobody else to tell
	}
	os.Exit(0)
}

// serve is the life of PID 1.
func serve(w *wire) error {
	begin, err := w.receive()
	if err != nil {
		return err
	}
	// Whatever needs no plan is done while the supervisor is still making it.
	if err := seclude(); err != nil {
		return fmt.Errorf("cannot set up the run's namespaces: %w", err)
	}
	v, err := newView(commandAccount())
	if err != nil {
		return fmt.Errorf("cannot build the run's view of the system: %w", err)
	}
	_, _ = v.reach(Porta, false) // a plan that needs it meets any error again
	thread := confineThread(v.account, begin.OwnerIsRoot)
	order, err := w.receive()
	if err != nil {
		return err
	}
	p := new(order.Plan)
	handouts, tty, err := furnish(v, p, w)
	if err != nil {
		return err
	}
	if err := w.send(message{Verb: built, Paths: v.placeholders}, handouts...); err != nil {
		return err
	}
	closeAll(handouts)
	watch, err := newWatcher(p, v)
	if err != nil {
		return fmt.Errorf("cannot watch the ceilings: %w", err)
	}

	if order, err = w.receive(); err != nil {
		return err
	}
	streams, rest, err := openStreams(p.Streams, order.files, tty)
	if err != nil {
		return err
	}
	if len(rest) > 0 {
		watch.memory.follow(rest[0])
	}
	pid, err := spawn(p, v.account, thread, streams, tty)
	// The terminal stays open to the end, or the supervisor would take a command that closed it for gone.
	closeAll(slices.DeleteFunc(streams[:], func(f *os.File) bool { return f == tty }))
	if exec, ok := errors.AsType[*ExecError](err); ok {
		return w.send(message{Verb: notRunnable, Number: int64(exec.Errno)})
	} else if err != nil {
		return err
	}
	if err := w.send(message{Verb: started}); err != nil {
		return err
	}
	k := keeper{wire: w, command: pid, watch: watch, masks: &v.masks}
	end, err := k.keep(p.Ceilings.Time)
	tty.Close()
	if err != nil {
		return err
	}
	return w.send(message{Verb: ended, Outcome: end})
}

// seclude puts PID 1 out of the command's reach and readies the namespaces.
func seclude() error {
	// The kernel drops a signal for which a PID 1 has no handler.
	for _, sig := range []syscall.Signal{unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT} {
		swapAction(sig, action{handler: byDefault})
	}
	return cmp.Or(
		becomeOpaque(),
		// What porta's own parent left open must not reach the command.
		unix.CloseRange(birth.WireFD, ^uint(0), unix.CLOSE_RANGE_CLOEXEC),
		unix.Sethostname([]byte(hostname)),
		RaiseLoopback(),
	)
}

// tieToSupervisor has the kernel kill PID 1 when the supervisor dies. Should that
// have happened already, the wire is closed, which ends PID 1 as well.
func tieToSupervisor() error {
	return unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0)
}

// becomeOpaque keeps the command from tracing PID 1 or looking into it through /proc.
func becomeOpaque() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }

// RaiseLoopback brings up the interface lo of a new network namespace.
func RaiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// furnish adds the plan to the view and moves into it. It returns what the
// supervisor is to hold, and the command's side of its terminal if it has one.
func furnish(v *view, p *plan, w *wire) (handouts []*os.File, tty *os.File, err error) {
	trees, err := openSources(p)
	if err != nil {
		return nil, nil, err
	}
	if v.account.identity == asStandIn {
		if err := borrow(w, trees); err != nil {
			return nil, nil, err
		}
	}
	for i, m := range p.Mounts {
		if err := v.add(m, trees[i]); err != nil {
			return nil, nil, fmt.Errorf("cannot mount %s: %w", m.Target, err)
		}
	}
	if err := v.enter(); err != nil {
		return nil, nil, fmt.Errorf("cannot enter the run's view: %w", err)
	}
	for i, address := range slices.Concat(p.TCP, p.Unix) {
		listenOn := listenTCP
		if i >= len(p.TCP) {
			listenOn = v.listenUnix
		}
		socket, err := listenOn(address)
		if err != nil {
			return nil, nil, fmt.Errorf("cannot listen on %s inside the run: %w", address, err)
		}
		handouts = append(handouts, socket)
	}
	if slices.Contains(p.Streams[:], terminalStream) {
		var master *os.File
		if master, tty, err = openTerminal(v.account); err != nil {
			return nil, nil, fmt.Errorf("cannot make the run's terminal: %w", err)
		}
		handouts = append(handouts, master)
	}
	return handouts, tty, v.seal()
}

// borrow has the supervisor lend the trees to the stand-in: only the host's root can.
func borrow(w *wire, trees []*os.File) error {
	trees = slices.DeleteFunc(slices.Clone(trees), func(tree *os.File) bool { return tree == nil })
	for some := range slices.Chunk(trees, maxFiles) {
		if err := w.send(message{Verb: offeredTrees}, some...); err != nil {
			return err
		}
		if _, err := w.receive(); err != nil {
			return err
		}
	}
	return nil
}

// openStreams returns the command's descriptors 0 to 2, and the files that were not pipes for them.
func openStreams(kinds [3]stream, files []*os.File, tty *os.File) (streams [3]*os.File, rest []*os.File, err error) {
	for fd, kind := range kinds {
		switch kind {
		case terminalStream:
			streams[fd] = tty
		case pipeStream:
			streams[fd], files = files[0], files[1:]
		case nullStream:
			if streams[fd], err = os.OpenFile(os.DevNull, os.O_RDWR, 0); err != nil {
				return streams, nil, err
			}
		}
	}
	return streams, files, nil
}
