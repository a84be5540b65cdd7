package worker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"porta/internal/durable"
	"porta/internal/task"
)

// endSeq is the seq of a task's last report, which so follows all others, even those that a crash has made the worker forget.
const endSeq = math.MaxInt32

// outbox holds one task's reports, a file each, until the relay has them.
type outbox struct {
	dir   string
	added chan struct{}

	mu      sync.Mutex
	seq     int64
	pending []task.Report
}

func openOutbox(dir string) (*outbox, error) {
	o := &outbox{dir: dir, added: make(chan struct{}, 1)}
	names, _ := fs.Glob(os.DirFS(dir), "[0-9]*.json") // The pattern is well formed.
	for _, name := range names {
		r, _, err := durable.ReadJSON[task.Report](filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		o.pending = append(o.pending, r)
	}
	return o, nil
}

func (o *outbox) file(r task.Report) string {
	return filepath.Join(o.dir, fmt.Sprintf("%010d.json", r.Seq))
}

// add returns once r is durable.
func (o *outbox) add(r task.Report) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.seq++
	if r.Seq = o.seq; r.Ends() {
		r.Seq = endSeq
	}
	if err := r.Check(); err != nil {
		return err
	}
	if err := durable.WriteJSON(o.file(r), r); err != nil {
		return err
	}
	o.pending = append(o.pending, r)
	select {
	case o.added <- struct{}{}:
	default:
	}
	return nil
}

func (o *outbox) holdsEnd() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.ContainsFunc(o.pending, task.Report.Ends)
}

// deliver has send take the reports in order, as they come, until it has taken the task's end.
func (o *outbox) deliver(ctx context.Context, send func([]task.Report) error) error {
	for {
		o.mu.Lock()
		batch := o.pending[:min(len(o.pending), task.MaxReports)]
		o.mu.Unlock()
		if len(batch) == 0 {
			select {
			case <-o.added:
				continue
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		// The end stays until the ledger is closed: without it, the task would look cut short.
		if err := send(batch); err != nil || batch[len(batch)-1].Ends() {
			return err
		}
		if err := o.drop(batch); err != nil {
			return err
		}
	}
}

func (o *outbox) drop(batch []task.Report) (err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.pending = o.pending[len(batch):]
	for _, r := range batch {
		err = errors.Join(err, os.Remove(o.file(r)))
	}
	return err
}
