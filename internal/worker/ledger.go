package worker

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"porta/internal/durable"
	"porta/internal/request"
	"porta/internal/task"
)

// ledger is what the worker remembers through a crash. Its folder is in porta's state, which no run sees.
type ledger struct {
	dir string
	standing
}

// standing is one file, so that taking a task and giving up the attempt that claimed it are one step.
type standing struct {
	// Attempt has started nothing, and so may claim.
	Attempt string `json:"attempt"`
	// Open is the task that may have started, until the relay has its end.
	Open task.Lease `json:"open,omitzero"`
	// LoginFailed is when the model last refused Codex, unless it has answered since.
	LoginFailed time.Time `json:"login_failed,omitzero"`
}

func openLedger(dir string) (*ledger, error) {
	l := &ledger{dir: dir}
	s, found, err := durable.ReadJSON[standing](l.file())
	if l.standing = s; err != nil || found {
		return l, err
	}
	l.Attempt = rand.Text()
	return l, l.save()
}

func (l *ledger) file() string   { return filepath.Join(l.dir, "ledger.json") }
func (l *ledger) outbox() string { return filepath.Join(l.dir, "outbox") }
func (l *ledger) save() error    { return durable.WriteJSON(l.file(), l.standing) }

// take opens a task, with an empty outbox.
func (l *ledger) take(id string) error {
	if err := os.RemoveAll(l.outbox()); err != nil {
		return err
	}
	l.Open, l.Attempt = task.Lease{Task: id, Attempt: l.Attempt}, rand.Text()
	return l.save()
}

// close forgets the open task's lease, and its reports.
func (l *ledger) close() error {
	l.Open = task.Lease{}
	if err := l.save(); err != nil {
		return err
	}
	return os.RemoveAll(l.outbox())
}

// A mark is a fact that is kept for good, as an empty file. Its name is a digest, so that no id becomes a path.
type mark string

func (l *ledger) mark(kind string, ids ...string) mark {
	return mark(filepath.Join(l.dir, kind, request.Digest([]byte(strings.Join(ids, "\x00")))))
}

// started marks a task that was started.
func (l *ledger) started(id string) mark { return l.mark("started", id) }

// thread marks a thread that a task began. The workspace's other threads are its owner's own sessions.
func (l *ledger) thread(root, id string) mark { return l.mark("threads", root, id) }

func (m mark) set() error { return durable.WriteFile(string(m), nil, 0o600) }

func (m mark) isSet() (bool, error) {
	_, err := os.Stat(string(m))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
