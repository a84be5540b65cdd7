package audit

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"iter"
)

// Head is the end of one writer's chain. The zero Seq and Hash start a chain.
type Head struct {
	Writer string `json:"writer"`
	Seq    int64  `json:"seq"`
	Hash   string `json:"hash"`
}

// Seal makes e the next link of the chain, and moves the head to it.
func (h *Head) Seal(e *Event) error {
	e.normalise()
	e.Writer, e.Seq = h.Writer, h.Seq+1
	hash, err := link(h.Hash, *e)
	if err != nil {
		return err
	}
	e.Hash, h.Seq, h.Hash = hash, e.Seq, hash
	return nil
}

func link(previous string, e Event) (string, error) {
	e.Hash = ""
	encoded, err := json.Marshal(e)
	sum := sha256.Sum256(append([]byte(previous), encoded...))
	return hex.EncodeToString(sum[:]), err
}

// Verify checks that events, in the order in which each writer wrote them, form
// unbroken chains that reach the given heads. It returns how many it checked.
// It cannot tell a chain that was rewritten to its end, head included.
func Verify(events iter.Seq2[Event, error], heads []Head) (count int64, err error) {
	want := map[string]Head{}
	for _, head := range heads {
		want[head.Writer] = head
	}
	reached := map[string]Head{}
	for e, err := range events {
		if err != nil {
			return count, err
		}
		last, head := reached[e.Writer], want[e.Writer]
		if e.Seq != last.Seq+1 {
			return count, missing(e.Writer, last.Seq+1)
		}
		hash, err := link(last.Hash, e)
		if err != nil {
			return count, err
		}
		if hash != e.Hash || (e.Seq == head.Seq && hash != head.Hash) {
			return count, fmt.Errorf("line %d of the chain %q has been altered", e.Seq, e.Writer)
		}
		reached[e.Writer] = Head{Writer: e.Writer, Seq: e.Seq, Hash: hash}
		count++
	}
	for _, head := range heads {
		if last := reached[head.Writer]; last.Seq < head.Seq {
			return count, missing(head.Writer, last.Seq+1)
		}
	}
	return count, nil
}

func missing(writer string, seq int64) error {
	return fmt.Errorf("line %d of the chain %q is missing", seq, writer)
}
