// Package origin tells the person who answers a request which of its arguments first
// appeared in untrusted text. It decides nothing, so it keeps what a conversation read
// in memory alone, within bounds, and does no work until a request is made.
package origin

import (
	"container/list"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	"porta/internal/phrase"
)

// Limits, past which the oldest text is dropped.
const (
	maxText         = 512 << 10 // The rest of a longer one is not kept.
	maxTexts        = 256
	maxConversation = 2 << 20
	maxAll          = 32 << 20
	maxSaid         = 64 << 10
	overhead        = 128 // What an entry is taken to cost besides its text.
	maxIdle         = time.Hour
)

// Text is something that a conversation's agent has read.
type Text struct {
	// Source says where it came from, in porta's words.
	Source  string
	Trusted bool
	// Content is JSON or plain text. It must not change afterwards.
	Content []byte
}

// Memory holds what conversations have read. Its zero value is ready, and it is safe for many goroutines.
type Memory struct {
	// Elsewhere, if set, returns what the other replicas Find, and an error if any is missing.
	Elsewhere func(Search) ([][]Sighting, error)

	mu     sync.Mutex
	byID   map[string]*list.Element
	recent list.List // Of *reading, the latest first.
	size   int
}

type reading struct {
	conversation string
	used         time.Time
	said         phrase.Digests
	texts        []entry
	size         int
}

type entry struct {
	Text
	at time.Time
}

var key = sync.OnceValue(func() []byte { return []byte(rand.Text()) })

// Read notes a text.
func (m *Memory) Read(conversation string, text Text) {
	if cap(text.Content) > min(2*len(text.Content), maxText) { // Else it would keep its whole buffer alive.
		text.Content = slices.Clone(text.Content[:min(len(text.Content), maxText)])
	}
	m.change(conversation, func(r *reading) {
		r.texts, r.size = append(r.texts, entry{text, time.Now()}), r.size+overhead+cap(text.Content)
		for r.size > maxConversation || len(r.texts) > maxTexts {
			r.size -= overhead + cap(r.texts[0].Content)
			r.texts[0], r.texts = entry{}, r.texts[1:]
		}
	})
}

// Said notes a message of the person's, of which only digests are kept.
func (m *Memory) Said(conversation, message string) {
	digests := phrase.Digest(key(), message)
	m.change(conversation, func(r *reading) {
		r.size -= len(r.said)
		r.said = slices.Clone(r.said.Then(digests).Last(maxSaid))
		r.size += len(r.said)
	})
}

func (m *Memory) change(conversation string, change func(*reading)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byID == nil {
		m.byID = map[string]*list.Element{}
	}
	e := m.byID[conversation]
	if e == nil {
		e = m.recent.PushFront(&reading{conversation: conversation, size: overhead})
		m.byID[conversation], m.size = e, m.size+overhead
	}
	m.recent.MoveToFront(e)
	r := e.Value.(*reading)
	m.size -= r.size
	change(r)
	m.size, r.used = m.size+r.size, time.Now()
	m.dropWhile(func(*reading) bool { return m.size > maxAll })
}

// Expire forgets the conversations that have been quiet for an hour.
func (m *Memory) Expire(now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.dropWhile(func(r *reading) bool { return now.Sub(r.used) > maxIdle })
}

func (m *Memory) dropWhile(holds func(oldest *reading) bool) {
	for e := m.recent.Back(); e != nil && holds(e.Value.(*reading)); e = m.recent.Back() {
		m.drop(e)
	}
}

func (m *Memory) drop(e *list.Element) {
	r := m.recent.Remove(e).(*reading)
	delete(m.byID, r.conversation)
	m.size -= r.size
}

// Conversations returns those of which anything is kept.
func (m *Memory) Conversations() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Keys(m.byID))
}

// Forget drops all of one conversation.
func (m *Memory) Forget(conversation string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e := m.byID[conversation]; e != nil {
		m.drop(e)
	}
}

func (m *Memory) recall(conversation string) (phrase.Digests, []entry) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e := m.byID[conversation]; e != nil {
		r := e.Value.(*reading)
		return r.said, slices.Clone(r.texts)
	}
	return nil, nil
}
