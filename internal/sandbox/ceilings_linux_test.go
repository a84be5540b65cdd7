package sandbox

import (
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Every flood here is bounded, and its control is the same flood under a higher ceiling.
func TestCeilings(t *testing.T) {
	const linger = `; [ -e control ] || sleep 20`
	memory, disk := Ceilings{Memory: 64 << 20}, Ceilings{Disk: 8 << 20}
	hold := func(way, megabytes string) string {
		return actor + " hold " + way + " " + megabytes + ` $([ -e control ] && echo 50ms || echo 20s)`
	}
	for _, c := range []struct {
		name, script string
		ceilings     Ceilings
		want         Ceiling
	}{
		{"sleep", `sleep 0.2` + linger, Ceilings{Time: 100 * time.Millisecond}, Time},
		{"one hog", hold("private", "100"), memory, Memory},
		{"a quick hog", actor + " hold private 100 0s", memory, Memory},
		{"many hogs", `for i in 1 2 3 4; do ` + hold("private", "25") + ` & done; wait`, memory, Memory},
		{"shared pages", hold("shared", "100"), memory, Memory},
		{"memfd", hold("memfd", "100"), memory, Memory},
		{"tmpfs", `fallocate -l 100M /dev/shm/a`, memory, Memory},
		{"nested tmpfs", `unshare -Urm sh -c 'mount -t tmpfs none /dev/shm; fallocate -l 100M /dev/shm/a` + linger + `'`, memory, Memory},
		{"forks", `for i in $(seq 60); do sleep 20 & done` + linger, Ceilings{Processes: 20}, Processes},
		{"forks that give up", `sh -c 'for i in $(seq 60); do sleep 20 & done'`, Ceilings{Processes: 20}, Processes},
		{"a log", `head -c 20M /dev/zero >log` + linger, disk, Disk},
		{"a quick log", `head -c 20M /dev/zero >log`, disk, Disk},
		{"an old log", `head -c 20M /dev/zero >>old` + linger, disk, Disk},
		{"fallocate", `fallocate -l 20M big` + linger, disk, Disk},
		{"a closed folder", `mkdir d; exec 3>d/log; chmod 0 d; head -c 20M /dev/zero >&3` + linger, disk, Disk},
		{"a deleted file", hold("deleted", "20"), disk, Disk},
		{"empty files", `seq 3000 | xargs touch` + linger, disk, Disk},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, control := range []bool{false, true} {
				tr, want := newTrial(t), c.want
				write(t, tr.dir+"/old", "old")
				time.Sleep(10 * time.Millisecond) // a tick of the clock that stamps files
				if tr.spec.Ceilings = c.ceilings; control {
					write(t, tr.dir+"/control", "")
					tr.spec.Ceilings, want = Ceilings{Time: time.Minute, Memory: 1 << 30, Processes: 200, Disk: 1 << 30}, ""
				}
				got := tr.run(c.script)
				_ = os.Chmod(tr.dir+"/d", 0o700) // where there is one, so that it can be cleaned up
				if got.Ceiling != want || control && got.Code != 0 || got.Usage.Time > 19*time.Second {
					t.Errorf("control %v: %+v\n%s", control, got, &tr.output)
				}
			}
		})
	}
}

func TestSharedMemoryCountsOnce(t *testing.T) {
	tr := newTrial(t)
	tr.spec.Ceilings.Memory = 200 << 20
	got := tr.run(`perl -e '$x = "x"; $x x= 50 << 20; fork for 1..3; select undef, undef, undef, 0.4; 1 while wait > 0'`)
	if got.Ceiling != "" || got.Code != 0 || got.Usage.Memory < 50<<20 || got.Usage.Processes < 8 {
		t.Errorf("%+v\n%s", got, &tr.output)
	}
}

func TestOnlyTheRunsGrowthCounts(t *testing.T) {
	allocate := func(path string) {
		file, err := os.Create(path)
		check(t, err)
		defer file.Close()
		check(t, unix.Fallocate(int(file.Fd()), 0, 0, 40<<20))
	}
	tr := newTrial(t)
	allocate(tr.dir + "/old")
	time.Sleep(10 * time.Millisecond)
	tr.spec.Ceilings.Disk = 8 << 20
	tr.start(`head -c 2M /dev/zero >new; truncate -s 1G sparse; ln new again; ` + untilGo)
	await(t, tr.dir+"/ready")
	allocate(t.TempDir() + "/elsewhere")
	time.Sleep(200 * time.Millisecond)
	write(t, tr.dir+"/go", "")
	if got := tr.wait(); got.Ceiling != "" || got.Usage.Disk < 2<<20 || got.Usage.Disk > 4<<20 {
		t.Errorf("%+v", got)
	}
}

func TestOutputToAFileCounts(t *testing.T) {
	log, err := os.Create(t.TempDir() + "/log")
	check(t, err)
	defer log.Close()
	tr := newTrial(t)
	tr.spec.Stdout, tr.spec.Ceilings.Disk = log, 8<<20
	if got := tr.run(`head -c 20M /dev/zero; sleep 20`); got.Ceiling != Disk {
		t.Errorf("%+v", got)
	}
}

func TestStrictRefusesWatchedCeilings(t *testing.T) {
	tr := newTrial(t)
	tr.spec.Ceilings = Ceilings{Memory: 1 << 30, Processes: 100, Strict: true}
	err := tr.build("true")
	if watched := tr.spec.Ceilings.Modes().anyWatched(); watched != (err != nil && strings.Contains(err.Error(), "strict")) {
		t.Errorf("watched is %v, but Build gave %v", watched, err)
	}
	tr.spec.Ceilings = Ceilings{Disk: 1 << 30, Time: time.Hour, Strict: true}
	if got, want := tr.run("true").Modes, (Modes{Watched, Lifted, Lifted, Watched}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
