package audit

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"time"
)

// Head is the end of one chain. The zero Seq and Hash start a chain.
type Head struct {
	Writer    string `json:"writer"`
	Workspace string `json:"workspace,omitempty"`
	Seq       int64  `json:"seq"`
	Hash      string `json:"hash"`
	// Time is that of the line, in a head that was exported.
	Time time.Time `json:"time,omitzero"`
}

// Seal masks and bounds e, makes it the next link of the chain, and moves the head to it.
func (h *Head) Seal(e *Event) {
	e.normalise()
	e.Writer, e.Seq = h.Writer, h.Seq+1
	e.Hash = link(h.Hash, e)
	h.Seq, h.Hash = e.Seq, e.Hash
}

// link hashes the previous hash and every stored field of e, each text after its length.
func link(previous string, e *Event) string {
	covered := make([]byte, 0, 1024)
	covered = binary.AppendVarint(covered, e.Seq)
	covered = binary.AppendVarint(covered, e.Time.UnixMicro())
	for _, text := range [...]string{
		previous, e.Writer, e.TraceID, string(e.Kind), e.Workspace, e.Run, e.Account, e.Tool, e.Request, string(e.Approver),
		string(e.Decision), e.Rule, e.By, e.Subject, e.Detail, e.Hint, string(e.Call), string(e.Gaps),
	} {
		covered = append(binary.AppendUvarint(covered, uint64(len(text))), text...)
	}
	sum := sha256.Sum256(covered)
	return hex.EncodeToString(sum[:])
}

// Gap is a stretch of a chain that was erased. A later line of the same chain
// declares it, so an erasure is no easier to hide or to forge than any other line.
type Gap struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
	// Before and After are the chain's hash on either side. Before is empty if no line stands there.
	Before string `json:"before,omitempty"`
	After  string `json:"after"`
}

// Declare returns gaps as an event holds them.
func Declare(gaps ...Gap) Encoded {
	encoded, _ := json.Marshal(gaps) // They hold only text and numbers.
	return Encoded(encoded)
}

// CutOffBy reports whether a later line declares a gap that parts h from lines before it.
func (h *Head) CutOffBy(e Event) bool {
	var declared []Gap
	return e.Writer == h.Writer && e.Seq > h.Seq && json.Unmarshal([]byte(e.Gaps), &declared) == nil &&
		slices.ContainsFunc(declared, func(gap Gap) bool { return gap.First > 1 && gap.First <= h.Seq })
}

// place is where a line stands in the log.
type place struct {
	writer string
	seq    int64
}

// Verify checks that events, in the order in which each chain has them, reach
// the given heads with no gap but those that erasures declare. Erasures are those
// of the events that have Gaps. It returns how many lines it checked. It cannot
// tell a chain that was rewritten to its end, head included.
func Verify(events, erasures iter.Seq2[Event, error], heads []Head) (count int64, err error) {
	gaps, err := declaredGaps(erasures)
	if err != nil {
		return 0, err
	}
	want := map[string]Head{}
	for _, head := range heads {
		want[head.Writer] = head
	}
	reached := map[string]Head{}
	for e, err := range events {
		if err != nil {
			return count, err
		}
		last := reached[e.Writer]
		for erased := false; last.Seq+1 < e.Seq; erased = true {
			gap, declared := gaps[place{e.Writer, last.Seq + 1}]
			if !declared {
				return count, fault(e.Writer, last.Seq+1, "is missing")
			}
			if !erased && gap.Before != last.Hash {
				return count, fault(e.Writer, last.Seq, "has been altered")
			}
			last.Seq, last.Hash = gap.Last, gap.After
		}
		head := want[e.Writer]
		if e.Seq != last.Seq+1 || e.Seq > head.Seq {
			return count, fault(e.Writer, e.Seq, "does not belong")
		}
		if link(last.Hash, &e) != e.Hash || (e.Seq == head.Seq && e.Hash != head.Hash) {
			return count, fault(e.Writer, e.Seq, "has been altered")
		}
		reached[e.Writer] = Head{Seq: e.Seq, Hash: e.Hash}
		count++
	}
	for _, head := range heads {
		if last := reached[head.Writer]; last.Seq < head.Seq {
			return count, fault(head.Writer, last.Seq+1, "is missing")
		}
	}
	return count, nil
}

// declaredGaps returns the longest gap that starts at each place.
func declaredGaps(erasures iter.Seq2[Event, error]) (map[place]Gap, error) {
	gaps := map[place]Gap{}
	for e, err := range erasures {
		if err != nil {
			return nil, err
		}
		var declared []Gap
		if json.Unmarshal([]byte(e.Gaps), &declared) != nil {
			return nil, fault(e.Writer, e.Seq, "has been altered")
		}
		for _, gap := range declared {
			if gap.First > gap.Last || gap.Last >= e.Seq {
				return nil, fault(e.Writer, e.Seq, "has been altered")
			}
			if start := (place{e.Writer, gap.First}); gap.Last > gaps[start].Last {
				gaps[start] = gap
			}
		}
	}
	return gaps, nil
}

func fault(writer string, seq int64, what string) error {
	return fmt.Errorf("line %d of the chain %q %s", seq, writer, what)
}
