package faults

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"porta/internal/request"
	"porta/internal/store"
	"porta/test/database"
	"porta/test/rig"
	"porta/test/served"
)

const diskSize = 8 << 20

// withOwnMounts reports whether the test is in a namespace where it may mount. If not, it has run the test again in one.
func withOwnMounts(t *testing.T) bool {
	const (
		marker = "PORTA_TEST_OWN_MOUNTS"
		nobody = 65534 // PostgreSQL will not run as root.
	)
	if os.Getenv(marker) != "" {
		return true
	}
	again := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), marker+"=1")
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: nobody, HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: nobody, HostID: os.Getgid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
	}
	if output, err := again.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	return false
}

// smallDisk mounts one on dir. Its fill leaves room for so many pages, and free undoes that.
func smallDisk(w *rig.World, dir string) (fill func(pages int), free func()) {
	w.Must(os.MkdirAll(dir, 0o700))
	w.Must(syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("mode=700,size=", diskSize)))
	w.Cleanup(func() { w.Must(syscall.Unmount(dir, syscall.MNT_DETACH)) })
	ballast, zeros := filepath.Join(dir, "ballast"), make([]byte, diskSize)
	return func(pages int) {
		if err := os.WriteFile(ballast, zeros, 0o600); !errors.Is(err, syscall.ENOSPC) {
			w.Fatalf("filling the disk: %v", err)
		}
		info, err := os.Stat(ballast)
		w.Must(err)
		w.Must(os.Truncate(ballast, info.Size()-int64(pages*os.Getpagesize())))
	}, func() { w.Must(os.Truncate(ballast, 0)) }
}

// TestTheDiskOfPostgreSQLFills fills it under load, until a replica has told the cause.
func TestTheDiskOfPostgreSQLFills(t *testing.T) {
	t.Parallel()
	if !withOwnMounts(t) {
		return
	}
	w := rig.New(t)
	disk := filepath.Join(w.Dir, "disk")
	fill, free := smallDisk(w, disk)
	postgres := database.NewServer(w)
	raw, err := sql.Open("pgx", postgres.Address)
	w.Must(err)
	defer raw.Close()
	// The tables are made there. Moving them later would take locks against the replicas.
	for _, statement := range []string{`CREATE TABLESPACE small LOCATION '` + disk + `'`, `ALTER ROLE porta SET default_tablespace = small`} {
		_, err := raw.Exec(statement)
		w.Must(err)
	}
	c := threeReplicasOn(w, postgres)
	complaints := func() (n int) {
		for _, r := range c.replicas {
			n += strings.Count(r.Read(r.messages.Name()), "No space left")
		}
		return n
	}
	stop := c.load(inFlight)
	for range 3 {
		told := complaints()
		fill(0)
		c.Eventually("the operator is told the cause", func() bool { return complaints() > told+inFlight })
		free()
		made := c.made.Load()
		c.Eventually("porta recovers", func() bool { return c.made.Load() > made+2*inFlight })
	}
	stop()
	c.judge(w, c.db)
	t.Log(c.history)
}

// TestTheDiskFills leaves a little more room each time, so that the disk fills ever later in a request's life.
func TestTheDiskFills(t *testing.T) {
	t.Parallel()
	if !withOwnMounts(t) {
		return
	}
	w := rig.New(t)
	fill, free := smallDisk(w, w.State())
	c := newClient(w, "")
	g := (&served.Gateway{World: w}).Replica()
	c.url = g.URL
	path := filepath.Join(w.State(), "porta.db")
	db, err := store.OpenSQLite(t.Context(), path)
	w.Must(err)
	defer db.Close()
	raw, err := sql.Open("sqlite", "file:"+path+"?_pragma=busy_timeout(60000)")
	w.Must(err)
	defer raw.Close()

	leave := func(pages int) {
		_, err := raw.Exec("PRAGMA wal_checkpoint(TRUNCATE)") // Else the write-ahead log has room within itself.
		w.Must(err)
		fill(pages)
	}
	c.failed = free // Since the client is about to try again.
	var told []request.State
	for pages := 0; pages <= 90; pages += 3 {
		for _, life := range []string{"an allowed write", "an approval"} {
			v := c.open(fmt.Sprint(life, pages))
			leave(pages)
			told = append(told, lives[life](v).told...)
			free()
			g.Eventually("porta recovers", func() bool { return c.open("A-1").call(mail, 1).told[0] == request.Done })
		}
	}
	c.judge(w, db)
	t.Log(c.history)
	if !slices.Contains(told, unrecorded) || !slices.Contains(told, request.Unknown) || !slices.Contains(told, request.Done) {
		t.Errorf("the room left was to go from none, by way of too little for a result, to enough: %v", told)
	}
	if !strings.Contains(g.Messages(), "disk is full") {
		t.Error("the operator was not told the cause")
	}
}
