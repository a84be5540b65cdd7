package push_test

import (
	"io"
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"porta/internal/catalog"
	"porta/internal/door"
	"porta/internal/gitrepo"
	"porta/internal/gitwire"
	"porta/internal/policy"
	"porta/internal/push"
	"porta/internal/state"
	"porta/internal/workspace"
	"porta/test/gittest"
)

// desk is a Server for a workspace with a local origin, spoken to as its helper would.
type desk struct {
	*testing.T
	*push.Server
	workspace workspace.Workspace
	socket    string
	later     atomic.Int64 // how far the door's clock is ahead
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newDesk(t *testing.T, limits push.Limits) *desk {
	home := gittest.Home(t)
	gittest.Sh(t, home, "git init -q --bare origin.git; repo work; cd work; git remote add origin ../origin.git; git push -q origin main")
	dir := must(state.At(home + "/state"))
	w := workspace.Workspace{State: dir, Root: home + "/work"}
	d := &desk{T: t, workspace: w, socket: home + "/s"}
	d.Server = &push.Server{
		Tool: push.NewTool(w, must(w.Config())), Pins: must(gitrepo.Pin(w.Dir(), w.Root)), Caller: policy.OwnerIn(w.Root), Limits: limits,
		Door: must(catalog.OpenDoor(t.Context(), dir)),
	}
	d.Door.Now = func() time.Time { return time.Now().Add(time.Duration(d.later.Load())) }
	listener, served := must(net.Listen("unix", d.socket)), make(chan struct{})
	go func() { d.Serve(t.Context(), listener); close(served) }()
	t.Cleanup(func() { <-served; d.Door.DB.Close() })
	return d
}

func (d *desk) sh(script string) string { return gittest.Sh(d.T, d.workspace.Root, script) }

// commit makes a commit on main's first, with a file of the given size that does not compress.
func (d *desk) commit(size string) string {
	return d.sh("git checkout -q --detach origin/main; head -c " + size + " /dev/urandom > noise; git add -A; git commit -qm Noise; git rev-parse HEAD")
}

func (d *desk) pack(id string) string {
	return d.sh("printf '" + id + "\\n^origin/main\\n' | git pack-objects -q --revs --stdout; echo")
}

// push returns the id of the first update's request, or else why there is none.
func (d *desk) push(pack string, updates ...gitwire.Update) (id, refusal string) {
	conn := must(gitwire.Dial(d.socket))
	defer conn.Close()
	origin := d.Pins.Remotes[0]
	// A refusal may cut any of these short, and is read below.
	_ = gitwire.Send(conn, gitwire.Task{Service: gitwire.Push, GitDir: origin.GitDir, Remote: origin.Name, URL: origin.Fetch.Real})
	must(io.Copy(io.Discard, conn.Stream()))
	_ = gitwire.Send(conn, gitwire.Updates{Refs: updates})
	_ = conn.SendStream(func(w io.Writer) error { _, err := io.WriteString(w, pack); return err })
	reply, err := gitwire.Receive[gitwire.Reply](conn)
	if err != nil {
		return "", err.Error()
	}
	_, _ = gitwire.Receive[gitwire.Reply](conn) // The server has tidied up once it hangs up.
	return reply.Outcomes[0].Request, reply.Outcomes[0].Refusal
}

func (d *desk) queue(branch, size string) (id, refusal string) {
	commit := d.commit(size)
	return d.push(d.pack(commit), gitwire.Update{Ref: "refs/heads/" + branch, New: commit})
}

func (d *desk) wantStages(want int) {
	d.Helper()
	if stages := must(filepath.Glob(d.workspace.Dir() + "/remotes/*/staged/*")); len(stages) != want {
		d.Fatalf("%d pushes are staged, want %d", len(stages), want)
	}
}

func TestBadPushesAreRefusedAndLeaveNothing(t *testing.T) {
	d := newDesk(t, push.Limits{Refs: 2, Pack: 100_000, Staged: 1 << 30})
	small, large := d.commit("10"), d.commit("200000")
	good := gitwire.Update{Ref: "refs/heads/a", New: small}
	for want, c := range map[string]struct {
		pack    string
		updates []gitwire.Update
	}{
		"from 1 to 2 refs":        {d.pack(small), []gitwire.Update{good, good, good}},
		"larger than the limit":   {d.pack(large), []gitwire.Update{{Ref: good.Ref, New: large}}},
		"not well formed":         {"PACK of lies", []gitwire.Update{good}},
		"did not receive":         {d.sh("echo " + small + " | git pack-objects -q --stdout; echo"), []gitwire.Update{good}},
		"was not sent":            {d.pack(small), []gitwire.Update{{Ref: good.Ref, New: large}}},
		"not the id of an object": {d.pack(small), []gitwire.Update{{Ref: good.Ref, New: "--all"}}},
		"not the name of a ref":   {d.pack(small), []gitwire.Update{{Ref: "refs/heads/a:refs/heads/b", New: small}}},
		"would change nothing":    {d.pack(small), []gitwire.Update{{Ref: good.Ref}}},
	} {
		if _, refusal := d.push(c.pack, c.updates...); !strings.Contains(refusal, want) {
			t.Errorf("refused with %q, want %q", refusal, want)
		}
		d.wantStages(0)
	}
	id, refusal := d.push(d.pack(small), good)
	if id == "" {
		t.Fatalf("a good push was refused: %s", refusal)
	}

	call := must(d.Door.Get(t.Context(), id)).Call
	call.Args = []byte(strings.Replace(string(call.Args), "refs/heads/a", "refs/heads/main", 1))
	if _, err := d.Door.Submit(t.Context(), d.Tool, call); err == nil {
		t.Error("arguments that no push made were taken")
	}
}

func TestFileThatUnpacksPastTheLimitIsRefused(t *testing.T) {
	d := newDesk(t, push.DefaultLimits())
	blob := d.sh("truncate -s 257M zeros; git -c core.bigFileThreshold=1m -c pack.compression=1 hash-object -w zeros")
	pack := d.sh("echo " + blob + " | git pack-objects -q --stdout; echo")
	if _, refusal := d.push(pack, gitwire.Update{Ref: "refs/heads/a", New: blob}); !strings.Contains(refusal, "file larger than the limit of 256 MiB") {
		t.Errorf("refused with %q", refusal)
	}
}

func TestStagesLastAsLongAsTheirRequestsContent(t *testing.T) {
	d := newDesk(t, push.DefaultLimits())
	first, _ := d.queue("a", "10")
	must(d.Door.Deny(t.Context(), first, "", "owner"))
	d.later.Store(int64(door.KeepContent - time.Hour))
	second, _ := d.queue("b", "10")
	d.wantStages(2)

	d.later.Store(int64(door.KeepContent + time.Hour))
	d.queue("c", "10")
	d.wantStages(2)
	d.wantShown(second, "+++ b/noise")
}

func TestEndedRequestsMakeRoomAndWaitingOnesDoNot(t *testing.T) {
	d := newDesk(t, push.Limits{Refs: 1, Pack: 1 << 30, Staged: 200_000})
	first, _ := d.queue("a", "150000")
	if _, refusal := d.queue("b", "150000"); !strings.Contains(refusal, "limit") {
		t.Fatalf("refused with %q", refusal)
	}
	d.wantShown(first, "+++ b/noise")
	must(d.Door.Deny(t.Context(), first, "", "owner"))
	if id, refusal := d.queue("b", "150000"); id == "" {
		t.Fatal(refusal)
	}
	d.wantStages(1)
	d.wantShown(first, "no longer kept")
}

func TestAPagerMissesNothing(t *testing.T) {
	d := newDesk(t, push.DefaultLimits())
	commit := d.sh("seq 12000 > numbers; git add -A; git commit -qm Numbers; git rev-parse HEAD")
	id, _ := d.push(d.pack(commit), gitwire.Update{Ref: "refs/heads/main", New: commit})
	pager, page := io.Pipe()
	go func() { d.show(id, page); page.Close() }()
	must(pager.Read(make([]byte, 1)))
	time.Sleep(1500 * time.Millisecond) // Longer than a finished program's stderr is waited for.
	if text := string(must(io.ReadAll(pager))); !strings.Contains(text, "+12000\n") {
		t.Errorf("the page ends with %q", text[len(text)-40:])
	}
}

func (d *desk) show(id string, page io.Writer) {
	must(d.Door.Show(d.Context(), page, must(d.Door.Get(d.Context(), id))))
}

func (d *desk) wantShown(id, want string) {
	d.Helper()
	var page strings.Builder
	if d.show(id, &page); !strings.Contains(page.String(), want) {
		d.Fatalf("request %s does not show %q:\n%.2000s", id, want, &page)
	}
}
