package sandbox

import (
	"cmp"
	"context"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A watcher samples what the run takes, from inside. It does so even where the
// kernel enforces a ceiling, in order to name the one that was hit.
type watcher struct {
	ceilings  Ceilings
	memory    *memoryGauge
	disk      *diskGauge
	processes int // the peak

	cancel   context.CancelFunc
	samplers sync.WaitGroup
}

func newWatcher(p *plan, v *view) (*watcher, error) {
	disk, err := newDiskGauge(v.writable, p.Ceilings.Disk)
	if err != nil {
		return nil, err
	}
	memory := &memoryGauge{ceiling: p.Ceilings.Memory, folders: v.memory, onDisk: disk.holds}
	return &watcher{ceilings: p.Ceilings, memory: memory, disk: disk}, nil
}

func (w *watcher) start(hits chan<- Ceiling, holds chan<- bool, faults chan<- error) {
	var ctx context.Context
	ctx, w.cancel = context.WithCancel(context.Background())
	w.samplers.Go(func() {
		sample(ctx, func() (float64, bool) {
			all := listProcesses()
			if w.count(all, 0) {
				hits <- Processes
				return 0, false
			}
			used := w.memory.measure(all)
			if w.memory.exceeded() {
				hits <- Memory
				return 0, false
			}
			return headroom(w.ceilings.Memory, used), true
		})
	})
	w.samplers.Go(func() {
		sample(ctx, func() (float64, bool) {
			growth, err := w.disk.measure(ctx, func(still bool) {
				select {
				case holds <- still:
				case <-ctx.Done():
				}
			})
			switch {
			case ctx.Err() != nil:
			case err != nil:
				faults <- err
			case w.disk.exceeded():
				hits <- Disk
			default:
				return headroom(w.ceilings.Disk, growth), true
			}
			return 0, false
		})
	})
}

// headroom is how many seconds a run needs, at its fastest, to get from used to ceiling.
func headroom(ceiling, used int64) float64 {
	const bytesPerSecond = 4 << 30
	if ceiling == 0 {
		return 1
	}
	return float64(ceiling-used) / bytesPerSecond
}

// sample calls take until it says to stop: more often the closer a ceiling is, and
// less often the more a sample costs.
func sample(ctx context.Context, take func() (headroom float64, more bool)) {
	const shortest, longest = 10 * time.Millisecond, 100 * time.Millisecond
	for wait := shortest; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		began := processorTime() // not the clock: a busy machine is no reason to look less often
		seconds, more := take()
		if !more {
			return
		}
		wait = min(max(time.Duration(min(seconds, 1)*float64(time.Second)), shortest), longest)
		wait = max(wait, min(10*(processorTime()-began), 5*longest))
	}
}

func processorTime() time.Duration {
	var spent unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &spent) // every kernel has this clock
	return time.Duration(spent.Nano())
}

// count notes how many tasks there are, and reports whether that has ever been too many.
func (w *watcher) count(all []process, tasks int) bool {
	for _, p := range all {
		tasks += p.threads
	}
	w.processes = max(w.processes, tasks)
	return w.ceilings.Processes > 0 && w.processes > w.ceilings.Processes
}

// stop takes a last look at what the command, which has just exited, leaves running.
func (w *watcher) stop() {
	left := listProcesses()
	killAll()
	w.cancel()
	w.samplers.Wait()
	w.count(left, 1)
}

// total is called when all is dead. It also names a ceiling that was passed between samples.
func (w *watcher) total() (Usage, Ceiling, error) {
	var own, children unix.Rusage
	if err := cmp.Or(unix.Getrusage(unix.RUSAGE_SELF, &own), unix.Getrusage(unix.RUSAGE_CHILDREN, &children)); err != nil {
		return Usage{}, "", err
	}
	if children.Maxrss <= own.Maxrss {
		children.Maxrss = 0 // the command was a copy of PID 1 until its exec
	}
	w.memory.settle(int64(children.Maxrss) << 10)               //nolint:unconvert // 32 bits on some machines
	growth, err := w.disk.settle(int64(children.Oublock) * 512) //nolint:unconvert // likewise
	usage := Usage{Memory: w.memory.peak, Processes: w.processes, Disk: growth}
	switch {
	case w.count(nil, 0):
		return usage, Processes, err
	case w.memory.exceeded():
		return usage, Memory, err
	case w.disk.exceeded():
		return usage, Disk, err
	}
	return usage, "", err
}
