package web

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"porta/internal/request"
)

// Bounds on the evidence that is kept in memory.
const (
	maxRecording  = 16 << 20
	maxRecordings = 64 << 20
	recordingLife = time.Hour
)

// evidence remembers how requests with evidence were laid out: they are frozen, and to read a push again takes git and a scan for secrets.
type evidence struct {
	layOut func(context.Context, *request.Request, request.Layout) error

	// busy is held while evidence is read ahead of its page.
	busy sync.Mutex

	mu       sync.Mutex
	kept     map[evidenceKey]recording
	alarming int // How many recordings have had a warning.
}

type evidenceKey struct{ id, hash string }

// A recording is what a Layout was given. It has steps only if it is whole, and its warnings in any case.
type recording struct {
	warnings []string
	steps    []func(request.Layout) error
	size     int
}

func (e *evidence) find(r *request.Request) (recording, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	found, known := e.kept[evidenceKey{r.ID, r.Hash}]
	return found, known
}

// version changes when a warning has been found.
func (e *evidence) version() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.alarming
}

// show gives a layout all of a request.
func (e *evidence) show(ctx context.Context, r *request.Request, layout request.Layout) error {
	if !r.HasEvidence { // Nor has one whose content is erased.
		return e.layOut(ctx, r, layout)
	}
	found, _ := e.find(r)
	if found.steps == nil {
		rec := &recorder{to: layout}
		err := e.layOut(ctx, r, rec)
		if err == nil {
			e.keep(evidenceKey{r.ID, r.Hash}, rec.recording)
		}
		return err
	}
	for _, step := range found.steps {
		if err := step(layout); err != nil {
			return err
		}
	}
	return nil
}

func (e *evidence) keep(key evidenceKey, fresh recording) {
	if fresh.size > maxRecording {
		fresh = recording{warnings: fresh.warnings}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if _, known := e.kept[key]; !known {
		e.alarming += min(len(fresh.warnings), 1)
		time.AfterFunc(recordingLife, func() {
			e.mu.Lock()
			defer e.mu.Unlock()
			delete(e.kept, key)
		})
	}
	room := maxRecordings - fresh.size
	for other, old := range e.kept {
		if old.size > room {
			e.kept[other] = recording{warnings: old.warnings}
		} else {
			room -= old.size
		}
	}
	e.kept[key] = fresh
}

// readAhead reads the evidence of some requests, one at a time. If that fails, a request's own page says why.
func (s *server) readAhead(ctx context.Context, ids []string) {
	s.evidence.busy.Lock()
	defer s.evidence.busy.Unlock()
	for _, id := range ids {
		if r, err := s.Door.Get(ctx, id); err == nil {
			if _, read := s.evidence.find(r); !read {
				_ = s.evidence.show(ctx, r, unseen{})
			}
		}
	}
}

// unseen is a Layout that shows nothing.
type unseen struct{}

func (unseen) Warn(string)         {}
func (unseen) Fact(_, _ string)    {}
func (unseen) Binary(request.Part) {}
func (unseen) Text(_ request.Part, text io.Reader) error {
	_, err := io.Copy(io.Discard, text)
	return err
}

// recorder is a Layout that records what it passes on.
type recorder struct {
	recording
	to   request.Layout
	text []byte // So far, of the part that is passing.
}

func (r *recorder) add(size int, step func(request.Layout) error) {
	const overhead = 256
	if r.size += size + overhead; r.size <= maxRecording {
		r.steps = append(r.steps, step)
	}
}

func (r *recorder) Warn(text string) {
	r.to.Warn(text)
	r.warnings = append(r.warnings, text)
	r.add(len(text), func(l request.Layout) error { l.Warn(text); return nil })
}

func (r *recorder) Fact(name, value string) {
	r.to.Fact(name, value)
	r.add(len(value), func(l request.Layout) error { l.Fact(name, value); return nil })
}

func (r *recorder) Binary(part request.Part) {
	r.to.Binary(part)
	r.add(0, func(l request.Layout) error { l.Binary(part); return nil })
}

func (r *recorder) Text(part request.Part, text io.Reader) error {
	r.text = r.text[:0]
	err := r.to.Text(part, io.TeeReader(text, r))
	whole := slices.Clone(r.text)
	r.add(0, func(l request.Layout) error { return l.Text(part, bytes.NewReader(whole)) })
	return err
}

// Write takes the text that is passing.
func (r *recorder) Write(p []byte) (int, error) {
	if r.size += len(p); r.size <= maxRecording {
		r.text = append(r.text, p...)
	}
	return len(p), nil
}
