package faults

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"porta/test/rig"
	"porta/test/served"
)

// A gauge is something of which a server must not use ever more.
type gauge struct {
	name string
	read func(*cluster, *replica) float64
	// slack is how much it may rise, beyond a tenth, and be flat.
	slack float64
	// warmUp is the shortest soak that says anything of it.
	warmUp time.Duration
}

// settled is the shortest soak that says anything of memory or of speed.
const settled = 5 * time.Minute

var gauges = []gauge{
	{"MiB resident", resident, 2, settled},
	{"descriptors", descriptors, 16, 0},
	{"goroutines", goroutines, 16, 0},
}

func resident(_ *cluster, r *replica) (mebibytes float64) {
	var size, pages float64
	_, err := fmt.Sscan(r.Read(fmt.Sprintf("/proc/%d/statm", r.process.Process.Pid)), &size, &pages)
	r.Must(err)
	return pages * float64(os.Getpagesize()) / (1 << 20)
}

func descriptors(_ *cluster, r *replica) float64 {
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", r.process.Process.Pid))
	r.Must(err)
	return float64(len(open))
}

func goroutines(c *cluster, r *replica) float64 {
	return (&served.Gateway{World: r.World, URL: "http://" + r.address, Staff: c.staff, Client: c.http}).Metric("go_goroutines")
}

// A series is one gauge of one replica, over time.
type series struct {
	gauge
	replica int
	samples []float64
}

// ends returns the medians of the second fifth and of the last. The first is for warming up.
func (s *series) ends() (early, late float64) {
	fifth := len(s.samples) / 5
	median := func(from int) float64 { return slices.Sorted(slices.Values(s.samples[from:][:fifth]))[fifth/2] }
	return median(fifth), median(len(s.samples) - fifth)
}

func (s *series) flat() bool {
	early, late := s.ends()
	return late <= 1.1*early+s.slack
}

func (s *series) String() string {
	early, late := s.ends()
	return fmt.Sprintf("replica %d: %s from %.0f to %.0f, at most %.0f", s.replica+1, s.name, early, late, slices.Max(s.samples))
}

// watch samples every gauge of every replica so many times, and calls between after each round.
func (c *cluster) watch(rounds int, between func(round int)) (all []*series) {
	for i := range c.replicas {
		for _, g := range gauges {
			all = append(all, &series{gauge: g, replica: i})
		}
	}
	for round := range rounds {
		for _, s := range all {
			s.samples = append(s.samples, s.read(c, c.replicas[s.replica]))
		}
		between(round)
	}
	return all
}

// TestSoak finds the most calls a second that the servers answer, and then keeps them at half of that.
func TestSoak(t *testing.T) {
	const clients = 2 * inFlight
	start := map[bool]func(*rig.World) *cluster{false: threeReplicas, true: oneServer}[*onSQLite]
	c := start(rig.New(t))
	var calls atomic.Int64
	turns := rate.NewLimiter(rate.Inf, 0)
	c.pace = func() {
		_ = turns.Wait(c.Context()) // It fails only once the test has ended.
		calls.Add(1)
	}
	speed := func(during func()) float64 {
		before, began := calls.Load(), time.Now()
		during()
		return float64(calls.Load()-before) / time.Since(began).Seconds()
	}
	stop, sprint := c.load(clients), min(max(*soak/60, time.Second), 20*time.Second)
	c.Eventually("the servers are warm", func() bool { return calls.Load() > 10*clients })
	peak := speed(func() { time.Sleep(sprint) })
	turns.SetBurst(1 + int(peak*sprint.Seconds()/4)) // So that a stall of the machine is made up for.
	turns.SetLimit(rate.Limit(max(peak/2, 1)))
	t.Logf("the peak is %.0f calls a second", peak)

	var all []*series
	rounds := max(15, int(*soak/(2*time.Second)))
	held := speed(func() {
		all = c.watch(rounds, func(round int) {
			if time.Sleep(*soak / time.Duration(rounds)); round%30 == 29 {
				first := c.replicas[0]
				t.Logf("%d%%: %d calls; replica 1 has %.0f MiB, %.0f descriptors and %.0f goroutines",
					100*(round+1)/rounds, calls.Load(), resident(c, first), descriptors(c, first), goroutines(c, first))
			}
		})
	})
	turns.SetLimit(rate.Inf)
	stop()
	for _, s := range all {
		if t.Log(s); *soak >= s.warmUp && !s.flat() {
			t.Errorf("replica %d: %s are not flat", s.replica+1, s.name)
		}
	}
	if *soak >= settled && held < 0.45*peak {
		t.Errorf("the servers slowed to %.0f calls a second", held)
	}
	t.Logf("%v at %.0f calls a second, %.0f%% of the peak", *soak, held, 100*held/peak)
	c.judge(c.World, c.db)
	t.Log(c.history)
}

// TestSoakSeesALeak is the control: a client that hoards connections.
func TestSoakSeesALeak(t *testing.T) {
	t.Parallel()
	c := oneServer(rig.New(t))
	for _, s := range c.watch(15, func(int) {
		for range 40 {
			conn, err := net.Dial("tcp", c.replicas[0].address)
			c.Must(err)
			t.Cleanup(func() { conn.Close() })
			fmt.Fprintf(conn, "GET /healthz HTTP/1.1\r\nHost: %s\r\nPadding: %s", conn.RemoteAddr(), strings.Repeat(".", 30<<10))
		}
	}) {
		if s.flat() {
			t.Errorf("it is taken for flat: %v", s)
		}
	}
}
