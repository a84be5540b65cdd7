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

	"porta/internal/request"
	"porta/internal/store"
	"porta/test/rig"
	"porta/test/served"
)

const diskSize = 8 << 20

// withOwnMounts reports whether the test is in a namespace where it may mount. If not, it has run the test again in one.
func withOwnMounts(t *testing.T) bool {
	const marker = "PORTA_TEST_OWN_MOUNTS"
	if os.Getenv(marker) != "" {
		return true
	}
	again := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), marker+"=1")
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if output, err := again.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	return false
}

// TestTheDiskFills leaves a little more room each time, so that the disk fills ever later in a request's life.
func TestTheDiskFills(t *testing.T) {
	t.Parallel()
	if !withOwnMounts(t) {
		return
	}
	w := rig.New(t)
	w.Must(os.MkdirAll(w.State(), 0o700))
	w.Must(syscall.Mount("tmpfs", w.State(), "tmpfs", 0, fmt.Sprint("mode=700,size=", diskSize)))
	t.Cleanup(func() { w.Must(syscall.Unmount(w.State(), syscall.MNT_DETACH)) })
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

	ballast, zeros := filepath.Join(w.State(), "ballast"), make([]byte, diskSize)
	leave := func(pages int) {
		_, err := raw.Exec("PRAGMA wal_checkpoint(TRUNCATE)") // Else the write-ahead log has room within itself.
		w.Must(err)
		if err := os.WriteFile(ballast, zeros, 0o600); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("filling the disk: %v", err)
		}
		info, err := os.Stat(ballast)
		w.Must(err)
		w.Must(os.Truncate(ballast, info.Size()-int64(pages*os.Getpagesize())))
	}
	free := func() { w.Must(os.Truncate(ballast, 0)) }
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
