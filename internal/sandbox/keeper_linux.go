package sandbox

import (
	"errors"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A keeper is PID 1 while the command runs.
type keeper struct {
	wire    *wire
	command int
	watch   *watcher
	masks   *masks

	end      outcome
	ending   bool
	pauses   int
	sleepers []int // processes that were stopped before the pause
	reported bool  // that the command is stopped
}

// keep returns when every other process inside is dead.
func (k *keeper) keep(limit time.Duration) (outcome, error) {
	began := time.Now()
	orders, faults := make(chan message), make(chan error, 4)
	changes, hits := make(chan unix.WaitStatus, 1), make(chan Ceiling, 4)
	go func() { faults <- k.listen(orders) }()
	go k.reap(changes)
	holds := make(chan bool)
	k.watch.start(hits, holds, faults)
	if k.masks.byEntry != nil {
		go func() {
			faults <- k.masks.keep(func(target string) { k.say(message{Verb: remasked, Paths: []string{target}}) })
		}()
	}
	if limit > 0 {
		time.AfterFunc(limit, func() { hits <- Time })
	}
	for {
		select {
		case err := <-faults:
			return outcome{}, err
		case order := <-orders:
			k.obey(order)
		case still := <-holds:
			k.hold(still)
		case ceiling := <-hits:
			if !k.ending {
				k.end.Ceiling = ceiling
			}
			if ceiling == Time {
				k.terminate()
			} else {
				k.ending = true
				killAll()
			}
		case status := <-changes:
			if !status.Stopped() {
				return k.finish(status, began)
			}
			k.reportSuspension()
		}
	}
}

func (k *keeper) listen(orders chan<- message) error {
	for {
		order, err := k.wire.receive()
		if err != nil {
			return err
		}
		orders <- order
	}
}

// say tells the supervisor. If that is gone, listen ends the run.
func (k *keeper) say(m message) { _ = k.wire.send(m) }

// reap collects orphans, and tells what becomes of the command until it exits.
func (k *keeper) reap(changes chan<- unix.WaitStatus) {
	for {
		var status unix.WaitStatus
		if pid, _ := unix.Wait4(-1, &status, unix.WUNTRACED|unix.WALL, nil); pid == k.command {
			if changes <- status; !status.Stopped() {
				return
			}
		}
	}
}

// reportSuspension tells the supervisor if the command is stopped, and not by a pause.
func (k *keeper) reportSuspension() {
	if k.pauses == 0 && !k.reported && readProcess(k.command).state == 'T' {
		k.reported = true
		k.say(message{Verb: suspended})
	}
}

func (k *keeper) obey(order message) {
	switch order.Verb {
	case doSignal:
		k.signalCommand(syscall.Signal(order.Number))
	case doContinue:
		k.sleepers, k.reported = nil, false
		if k.pauses == 0 {
			k.signalCommand(unix.SIGCONT)
		}
	case doStop:
		k.end.Stopped = k.end.Stopped || !k.ending
		k.terminate()
	case doPause:
		k.hold(true)
		k.say(message{Verb: paused})
	case doResume:
		k.hold(false)
	case doCharge:
		k.watch.disk.spilled.Store(order.Number)
	default:
	}
}

// signalCommand signals the command's process group, as a terminal would.
func (k *keeper) signalCommand(sig syscall.Signal) {
	if group, err := unix.Getpgid(k.command); err == nil && group == k.command {
		signalProcess(-k.command, sig)
	} else {
		signalProcess(k.command, sig)
	}
}

// everyone addresses all processes inside but PID 1.
const everyone = -1

// signalProcess may find its target gone, which is as good.
func signalProcess(pid int, sig syscall.Signal) { _ = unix.Kill(pid, sig) }

func killAll() { signalProcess(everyone, unix.SIGKILL) }

func (k *keeper) terminate() {
	if !k.ending {
		k.ending = true
		signalProcess(everyone, unix.SIGTERM)
		signalProcess(everyone, unix.SIGCONT)
		time.AfterFunc(grace, killAll)
	}
}

// hold begins or ends one of any number of pauses.
func (k *keeper) hold(still bool) {
	if still {
		if k.pauses++; k.pauses == 1 && !k.ending {
			k.pause()
		}
	} else if k.pauses--; k.pauses == 0 {
		k.resume()
	}
}

// pause stops parents before their children, and resume continues children before
// their parents, so that no shell sees a job stop.
func (k *keeper) pause() {
	k.sleepers = nil
	signalled := map[int]bool{}
	// A run that keeps forking could outpace this; then all are stopped at once.
	defer signalProcess(everyone, unix.SIGSTOP)
	for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); time.Sleep(100 * time.Microsecond) {
		all, still := parentsFirst(listProcesses()), map[int]bool{1: true}
		for _, p := range all {
			switch {
			case signalled[p.pid] && !p.active(): // one that is deep in a system call stops on leaving it
				still[p.pid] = true
			case !signalled[p.pid] && still[p.parent]:
				if p.stopped() {
					k.sleepers = append(k.sleepers, p.pid)
				}
				signalled[p.pid] = true
				signalProcess(p.pid, unix.SIGSTOP)
			}
		}
		if len(still) > len(all) {
			return
		}
	}
}

func (k *keeper) resume() {
	for _, p := range slices.Backward(parentsFirst(listProcesses())) {
		if !slices.Contains(k.sleepers, p.pid) {
			signalProcess(p.pid, unix.SIGCONT)
		}
	}
	k.reportSuspension()
}

func (k *keeper) finish(status unix.WaitStatus, began time.Time) (outcome, error) {
	k.end.Code = status.ExitStatus()
	if status.Signaled() {
		k.end.Code = 128 + int(status.Signal())
	}
	k.watch.stop()
	for {
		killAll()
		if _, err := unix.Wait4(-1, nil, unix.WALL, nil); errors.Is(err, unix.ECHILD) {
			break
		}
	}
	took := time.Since(began)
	usage, hit, err := k.watch.total()
	k.end.Usage, k.end.Usage.Time = usage, took
	if !k.ending {
		k.end.Ceiling = hit
	}
	return k.end, err
}
