package faults

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"porta/internal/request"
)

// lives are the ways through the door. Between them they make every write that a call can.
var lives = map[string]func(*conversation) *call{
	"a read":           func(v *conversation) *call { return v.call(balance, 1) },
	"an allowed write": func(v *conversation) *call { return v.call(note, 1) },
	"a refusal":        func(v *conversation) *call { return v.call(refund, refund.budget+1) },
	"an approval":      func(v *conversation) *call { return answered(v, v.call(refund, 1), "approve") },
	"a denial":         func(v *conversation) *call { return answered(v, v.call(reboot, 1), "deny") },
	"a tainted write":  func(v *conversation) *call { v.call(mail, 1); return v.call(note, 1) },
}

func answered(v *conversation, c *call, answer string) *call {
	v.answer(c, answer)
	return c
}

// TestEveryWriteFails finds the writes of each life, and fails each in turn: lost and kept, alone and as the start of an outage.
func TestEveryWriteFails(t *testing.T) {
	t.Parallel() // Only beside tests that write nothing in this process.
	onBoth(t, func(g *inside) {
		var (
			repeats []func()
			alone   []*call
			struck  int
		)
		g.failed = commits.mend
		live := func(name string, f fault) (seen []write) {
			commits.arm(f)
			v := g.open(fmt.Sprint("A-", len(repeats)))
			v.during = fmt.Sprintf(" (%s; %v, kept %t, lasts %t)", name, f.write, f.kept, f.lasts)
			c := lives[name](v)
			g.Eventually("the log is flushed", func() bool {
				defer commits.mend()
				return g.door.Journal.Flush(g.Context()) == nil
			})
			seen, hit := commits.arm(fault{})
			g.Must(g.door.Settle(g.Context())) // Or its writes would be counted in a later life.
			if hit {
				struck++
			} else if strings.Contains(f.tables, "requests") { // Other writes may be the background's.
				g.Errorf("the fault did not strike%s", v.during)
			}
			if repeats = append(repeats, func() { v.send(c) }); !f.lasts {
				alone = append(alone, c)
			}
			return seen
		}
		live("a read", fault{}) // The first call also makes the keys.
		for name := range lives {
			for _, w := range live(name, fault{}) {
				for _, f := range []fault{{w, false, false}, {w, true, false}, {w, false, true}, {w, true, true}} {
					live(name, f)
				}
			}
		}
		var all sync.WaitGroup
		for _, repeat := range repeats {
			all.Go(repeat)
		}
		all.Wait()
		g.Logf("%d faults struck", struck)

		g.judge(g.World, g.door.DB)
		for _, c := range alone { // One failed write is no reason to lose track of anything.
			if slices.ContainsFunc(c.stored, func(s stored) bool {
				return s.state == request.Unknown || c.told[len(c.told)-1] == unrecorded && s.state != request.Failed
			}) {
				g.Error(c)
			}
		}
	})
}
