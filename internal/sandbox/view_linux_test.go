package sandbox

import (
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestMounts(t *testing.T) {
	tr, other := newTrial(t), t.TempDir()
	write(t, other+"/shown", "shown")
	for _, name := range []string{".env", "keys/id", "keys/public", "config", "plain"} {
		write(t, tr.dir+"/"+name, name)
	}
	socket, err := net.Listen("unix", tr.dir+"/socket")
	check(t, err)
	defer socket.Close()
	tr.expect(`cat .env keys/id; `+actor+` dial unix socket`, ".envkeys/idok")

	tr.with(
		ReadOnly(tr.dir+"/keys/public", tr.dir+"/keys/public"), // before its parent's mask
		Hidden(tr.dir+"/.env"), Hidden(tr.dir+"/keys"), Hidden(tr.dir+"/socket"), Hidden(tr.dir+"/missing"),
		ReadOnly(other, "/data"), File("/etc/greeting", []byte("early")), Link(tr.dir+"/config", "/tmp/config"),
	).with(File("/etc/greeting", []byte("late")), File("/usr/local/bin/greet", []byte("#!/bin/sh\necho hello")))

	tr.expect(`cat .env; ls keys; cat keys/public /data/shown /etc/greeting; greet`, "public\nkeys/publicshownlatehello")
	tr.expect(`for f in .env keys/new /data/shown /etc/greeting /usr/new /new plain; do (echo >$f) 2>/dev/null && echo $f; done`, "plain")
	tr.expect(`rm .env 2>/dev/null || mv .env moved 2>/dev/null || echo kept`, "kept")
	tr.expect(actor+` dial unix socket >/dev/null || echo refused`, "refused")
	tr.expect(`echo private >/tmp/config; readlink config; cat config`, "/tmp/config\nprivate")
	if got := read(t, tr.dir+"/config") + read(t, tr.dir+"/.env"); got != "config.env" {
		t.Errorf("the covered files now hold %q", got)
	}
}

func TestSystemViewHoldsNothingSecret(t *testing.T) {
	tr := newTrial(t)
	tr.expect(`ls -d /etc/shadow /etc/ssh /etc/ssl/private /root /home /var/log /sys/fs /dev/kmsg /etc/ssl/certs 2>/dev/null`, "/etc/ssl/certs")
	tr.expect(`whoami; getent passwd $(id -u) | cut -d: -f6; [ $(id -u) != 0 ] && hostname`, "porta\n"+Home+"\nporta")
	tr.expect(`for f in /proc/sys/kernel/core_pattern /proc/sysrq-trigger /proc/self/comm; do [ -w $f ] && echo $f; done`, "/proc/self/comm")
	tr.expect(`echo a >/dev/null; echo b >/dev/stdout; echo c >/dev/shm/c; cat /dev/shm/c`, "b\nc")
}

func TestOnlyTheRunsOwnMountsAreWritableAndNoneGrantsPower(t *testing.T) {
	tr := newTrial(t)
	tr.run(`cat /proc/self/mounts`)
	var writable []string
	for line := range strings.Lines(tr.output.String()) {
		columns := strings.Fields(line)
		path, options := columns[1], strings.Split(columns[3], ",")
		isDevice := path == "/dev/pts" || slices.Contains(strings.Fields(devices), path)
		if !slices.Contains(options, "nosuid") || !slices.Contains(options, "nodev") && !isDevice {
			t.Errorf("%s is mounted %s", path, options)
		}
		if !slices.Contains(options, "ro") {
			writable = append(writable, path)
		}
	}
	want := []string{"/dev/pts", "/dev/shm", "/proc", Home, Tmp, tr.dir}
	slices.Sort(want)
	if slices.Sort(writable); !slices.Equal(writable, want) {
		t.Errorf("writable: %q, want %q", writable, want)
	}
}

func TestPlantedLinksAreNotFollowed(t *testing.T) {
	outside := t.TempDir()
	write(t, outside+"/secret", "secret")
	for name, mount := range map[string]func(link string) Mount{
		"source":          func(link string) Mount { return ReadOnly(link, "/data") },
		"below a source":  func(link string) Mount { return ReadOnly(link+"/secret", "/data") },
		"target":          func(link string) Mount { return ReadOnly(outside, link) },
		"below a target":  func(link string) Mount { return File(link+"/secret", nil) },
		"above some mask": func(link string) Mount { return Hidden(link + "/secret") },
	} {
		tr := newTrial(t)
		check(t, os.Symlink(outside, tr.dir+"/link"))
		if err := tr.with(mount(tr.dir + "/link")).build("true"); err == nil || !strings.Contains(err.Error(), "is a symlink") {
			t.Errorf("%s: %v", name, err)
		}
	}
	ownersLink := t.TempDir() + "/link"
	check(t, os.Symlink(outside, ownersLink))
	newTrial(t).with(ReadOnly(ownersLink, "/data")).expect(`cat /data/secret`, "secret")
}

func TestNoPlaceholderIsLeft(t *testing.T) {
	tr := newTrial(t)
	if err := tr.with(File(tr.dir+"/new", nil)).build("true"); err == nil {
		t.Error("a mount point was made in the workspace")
	}
	home, outside := t.TempDir(), t.TempDir()
	check(t, os.Symlink(outside, home+"/.planted"))
	newTrial(t).with(Writable(home, Home), File(Home+"/.tool/auth", []byte("a")), File(Home+"/.planted/auth", []byte("b"))).
		expect(`cat ~/.tool/auth ~/.planted/auth; touch ~/.tool/own && rm ~/.tool/own ~/.planted.displaced-*`, "ab")
	for _, dir := range []string{tr.dir, home, outside} {
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("left in %s: %v", dir, left)
		}
	}
}

// await blocks until the run has made path.
func await(t *testing.T, path string) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		if _, err := os.Stat(path); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func replace(t *testing.T, path, content string) {
	t.Helper()
	write(t, path+".new", content)
	check(t, os.Rename(path+".new", path))
}

const untilGo = `touch ready; until [ -e go ]; do sleep 0.01; done; `

func TestMasksSurviveReplacement(t *testing.T) {
	tr := newTrial(t)
	names := []string{"/.env", "/config", "/plain"}
	for _, name := range names {
		write(t, tr.dir+name, "old")
	}
	back := make(chan string)
	tr.spec.Remasked = func(target string) { back <- target }
	tr.with(Hidden(tr.dir+"/.env"), Link(tr.dir+"/config", "/etc/hostname")).start(untilGo + `cat .env config plain`)
	for range 2 {
		for _, name := range names[:2] {
			replace(t, tr.dir+name, "new")
			if got := <-back; got != tr.dir+name {
				t.Errorf("told of %s, not %s", got, name)
			}
		}
	}
	replace(t, tr.dir+"/plain", "new")
	write(t, tr.dir+"/go", "")
	if tr.wait(); tr.output.String() != "porta\nnew" {
		t.Errorf("the run read %q", &tr.output)
	}
}

func TestMaskThatCannotReturnEndsTheRun(t *testing.T) {
	tr := newTrial(t)
	write(t, tr.dir+"/.env", "old")
	tr.with(Hidden(tr.dir + "/.env")).start(`unshare -Um sh -c '` + untilGo + `'`)
	await(t, tr.dir+"/ready")
	replace(t, tr.dir+"/.env", "new")
	if _, err := tr.Wait(); err == nil || !strings.Contains(err.Error(), ".env was replaced") {
		t.Errorf("got %v", err)
	}
}

func TestNestedNamespaceUnmasksNothing(t *testing.T) {
	tr := newTrial(t)
	write(t, tr.dir+"/.env", "secret")
	shown := t.TempDir()
	tr.with(Hidden(tr.dir+"/.env"), ReadOnly(shown, "/data")).expect(`mkdir /tmp/m; unshare -Urm sh -c '
		mount -t tmpfs none /tmp/m && echo mounts work
		{ umount .env; umount -l .env; mount --bind . /tmp/m; mount -o remount,bind,rw /data; touch /data/new; cat .env /tmp/m/.env; } 2>/dev/null'`,
		"mounts work")
	if left, _ := os.ReadDir(shown); len(left) > 0 {
		t.Error("a read-only folder was written")
	}
}

func TestNestedBubblewrap(t *testing.T) {
	if _, err := exec.LookPath("bwrap"); err != nil {
		t.Fatal("this test needs bubblewrap")
	}
	namespaces := "--unshare-all --proc /proc"
	if ownerIsRoot() && bestIdentity() == asOwner {
		namespaces = "--unshare-user --unshare-pid --unshare-net"
	}
	tr := newTrial(t)
	write(t, tr.dir+"/config", "")
	tr.with(Link(tr.dir+"/config", "/tmp/config")).expect(`bwrap --ro-bind / / --dev /dev `+namespaces+` sh -c '[ -w /proc/sys/kernel/core_pattern ] || echo nested'`, "nested")
}
