package faults

import (
	"math/rand/v2"
	"testing"
	"time"

	"porta/test/rig"
)

// TestCrashes loads three replicas while it kills them, crashes their database and cuts a link to it.
func TestCrashes(t *testing.T) {
	t.Parallel()
	const clients, killsPerOutage = 48, 250
	c, random, began := threeReplicas(rig.New(t)), rand.New(rand.NewPCG(*seed, 0)), time.Now()
	stop := c.load(clients)
	// Each fault waits for its share of the load, which shows that the cluster got over the last.
	progress := func(share int) {
		enough := c.made.Load() + int64(share)
		c.Eventually("requests are made", func() bool { return c.made.Load() >= enough || t.Failed() })
	}
	var restarts, cuts int
	for kill := 1; kill <= *kills && !t.Failed(); kill++ {
		progress(1 + (*requests-int(c.made.Load()))/(*kills-kill+1))
		victim := c.replicas[random.IntN(len(c.replicas))]
		victim.kill()
		victim.start()
		victim.await()
		switch (kill - 1) % killsPerOutage {
		case 0:
			restarts++
			c.postgres.Crash()
			c.Must(c.postgres.Start())
		case 1:
			cuts++
			progress(clients)
			c.link.cut.Store(true)
			time.Sleep(time.Second)
			c.link.cut.Store(false)
		}
		if kill%50 == 0 {
			t.Logf("%v: %d kills, %d requests", time.Since(began).Round(time.Second), kill, c.made.Load())
		}
	}
	progress(max(clients, *requests-int(c.made.Load())))
	stop()
	c.judge(c.World, c.db)
	c.control(t)
	if total, _ := c.tally(); total < *requests {
		t.Errorf("only %d requests are stored", total)
	}
	t.Logf("%d kills, %d crashes of PostgreSQL and %d cut links in %v, seed %d: %v", *kills, restarts, cuts, time.Since(began).Round(time.Second), *seed, c.history)
}
