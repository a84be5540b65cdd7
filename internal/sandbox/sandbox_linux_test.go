package sandbox

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestExitCodes(t *testing.T) {
	for script, want := range map[string]int{"true": 0, "exit 127": 127, "kill -SEGV $$": 139, "sleep 60 & exit 3": 3} {
		if got := newTrial(t).run(script); got.Code != want || got.Ceiling != "" || got.Cause != nil {
			t.Errorf("%s: %+v", script, got)
		}
	}
	for command, want := range map[string]int{"no-such-command": 127, "./missing": 127, "/etc/hosts": 126, "/usr": 126} {
		tr := newTrial(t)
		check(t, tr.build(command))
		if failure, ok := errors.AsType[*ExecError](tr.Start()); !ok || failure.Code() != want {
			t.Errorf("%s: %v, want %d", command, failure, want)
		}
	}
}

func TestArgumentsAndVariablesArriveExactly(t *testing.T) {
	t.Setenv("OUTSIDE", "1")
	tr := newTrial(t)
	tr.spec.Layers = append(tr.spec.Layers, Layer{Env: map[string]string{"A": "early"}}, Layer{Env: map[string]string{"A": "caf\xe9"}})
	tr.expect("echo $A$OUTSIDE \xff", "caf\xe9 \xff")
}

func TestCommandHasNoPrivileges(t *testing.T) {
	tr := newTrial(t)
	tr.expect(`grep -E '^Cap' /proc/self/status | cut -f2 | sort -u; grep -E '^(NoNewPrivs|Seccomp):' /proc/self/status | cut -f2`, "0000000000000000\n1\n2")
	tr.expect(`for f in environ maps mem fd/3 root/etc/hosts exe; do (: </proc/1/$f) 2>/dev/null && echo $f; done; : </proc/$$/environ && echo own`, "own")
	tr.expect(`kill -TERM 1 2>/dev/null; sleep 0.05; ls /proc/self/fd | xargs`, "0 1 2 3")
}

func confined(t *testing.T) bool {
	return strings.Contains(read(t, "/proc/self/status"), "Seccomp:\t2")
}

func TestSeccomp(t *testing.T) {
	binary, err := os.Executable()
	check(t, err)
	refusals := map[string]string{
		"keyring": "function not implemented", "io_uring": "function not implemented",
		"type": "operation not permitted", "bpf": "operation not permitted", "limit": "operation not permitted",
		"vsock": "address family not supported by protocol", "netfilter": "protocol not supported",
	}
	for part, refusal := range refusals {
		tr := newTrial(t)
		tr.expect(actor+" "+part, refusal)
		control := exec.Command(binary, part)
		control.Dir = tr.dir
		// A kernel may lack or forbid these by itself.
		optional := confined(t) || part == "io_uring" || part == "bpf" || part == "netfilter"
		if out, _ := control.Output(); strings.TrimSpace(string(out)) == refusal && !optional {
			t.Errorf("%s fails in the same way outside", part)
		}
	}
}

func TestRootLeavesNoSetuidProgram(t *testing.T) {
	want := "changed" // another owner's may keep the bit
	if ownerIsRoot() {
		want = ""
	} else if confined(t) {
		t.Skip("an outer sandbox may forbid the bit")
	}
	newTrial(t).expect(actor+` setuid >/dev/null && [ -u setuid ] && echo data >>setuid && touch changed || echo broken
		chmod u+s changed 2>/dev/null; find . -perm /6000 -printf %f`, want)
}

func TestRootCanWorkInAnotherUsersFolder(t *testing.T) {
	if bestIdentity() != asStandIn {
		t.Skip("only root can")
	}
	tr := newTrial(t)
	check(t, os.Chown(tr.dir, 4321, 4322))
	tr.run(`touch made`)
	if out, err := exec.Command("stat", "-c", "%u:%g", tr.dir+"/made").Output(); string(out) != "4321:4322\n" {
		t.Errorf("%q, %v: %s", out, err, &tr.output)
	}
}

func TestOnlyListedAddressesAnswer(t *testing.T) {
	host, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer host.Close()
	tr := newTrial(t)
	tr.spec.TCP, tr.spec.Unix = []string{"127.0.0.1:443"}, []string{"/run/porta/test.sock"}
	tr.start(actor + ` dial unix /run/porta/test.sock; ` + actor + ` dial tcp ` + host.Addr().String() + ` | grep -o refused; cat </dev/tcp/127.0.0.1/443`)
	for _, socket := range []*os.File{tr.listeners.Unix[0], tr.listeners.TCP[0]} {
		listener, err := net.FileListener(socket)
		check(t, err)
		conn, err := listener.Accept()
		check(t, err)
		_, _ = io.WriteString(conn, "answered") // the first caller has hung up
		conn.Close()
	}
	if tr.wait(); tr.output.String() != "ok\nrefused\nanswered" {
		t.Errorf("got %q", &tr.output)
	}
}

func TestStreamsAreExactAndSeparate(t *testing.T) {
	input := make([]byte, 3<<20)
	rand.Read(input)
	path := t.TempDir() + "/input"
	write(t, path, string(input))
	file, err := os.Open(path)
	check(t, err)
	defer file.Close()
	r, w, err := os.Pipe()
	check(t, err)
	defer r.Close()
	go func() {
		defer w.Close()
		_, _ = w.Write(input) // a short write shows below
	}()
	for _, stdin := range []io.Reader{bytes.NewReader(input), file, r} {
		var stdout, stderr bytes.Buffer
		tr := newTrial(t)
		tr.spec.Stdin, tr.spec.Stdout, tr.spec.Stderr = stdin, &stdout, &stderr
		if tr.run(`cat; echo done >&2`); !bytes.Equal(stdout.Bytes(), input) || stderr.String() != "done\n" {
			t.Errorf("%T: %d bytes, and %q", stdin, stdout.Len(), &stderr)
		}
	}
}

func TestStreamsAreNoWayOut(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/input", "one\ntwo\n")
	write(t, dir+"/log", "earlier\n")
	file, err := os.Open(dir + "/input")
	check(t, err)
	defer file.Close()
	log, err := os.OpenFile(dir+"/log", os.O_WRONLY|os.O_APPEND, 0)
	check(t, err)
	defer log.Close()
	r, w, err := os.Pipe()
	check(t, err)
	defer r.Close()
	_, err = w.WriteString("one\ntwo\n")
	check(t, errors.Join(err, w.Close()))

	for _, stdin := range []*os.File{file, r} {
		tr := newTrial(t)
		tr.spec.Stdin, tr.spec.Stdout = stdin, log
		tr.run(`read line; echo $line >/proc/self/fd/1`)
		if rest, _ := io.ReadAll(stdin); string(rest) != "two\n" {
			t.Errorf("what the run did not read is now %q", rest)
		}
		tr.run(`echo planted >/proc/self/fd/0`)
		if rest, _ := io.ReadAll(stdin); len(rest) > 0 {
			t.Errorf("the run wrote %q to its input", rest)
		}
	}
	if got := read(t, dir+"/input") + read(t, dir+"/log"); got != "one\ntwo\nearlier\none\none\n" {
		t.Errorf("the files hold %q", got)
	}
}

func TestStop(t *testing.T) {
	cause := errors.New("enough")
	for script, code := range map[string]int{`trap 'exit 7' TERM; `: 7, `trap '' TERM; `: 137} {
		tr := newTrial(t)
		tr.start(script + untilGo)
		await(t, tr.dir+"/ready")
		tr.Stop(cause)
		if got := tr.wait(); got.Code != code || !errors.Is(got.Cause, cause) {
			t.Errorf("%s: %+v", script, got)
		}
	}
}

// A service manager sends TERM to every process of a service, and only the command may take it.
func TestTheFirstProcessOutlastsTermFromOutside(t *testing.T) {
	tr := newTrial(t)
	tr.start(`touch ready; for i in {1..300}; do (: &); done; grep SigIgn /proc/self/status`)
	await(t, tr.dir+"/ready")
	for ended := false; !ended; {
		select {
		case <-tr.done:
			ended = true
		default:
			signalProcess(tr.init.pid, syscall.SIGTERM) // The id is its own until Close.
		}
	}
	tr.wait()
	if ignoring, err := strconv.ParseUint(strings.Fields(tr.output.String())[1], 16, 64); err != nil || ignoring&(1<<(syscall.SIGTERM-1)) != 0 {
		t.Errorf("the command inherited %q", &tr.output)
	}
}

func TestPause(t *testing.T) {
	tr := newTrial(t)
	tr.start(`set -m; (until [ -e go ]; do echo >>count; touch ready; done); echo $?`)
	await(t, tr.dir+"/ready")
	first, second := tr.Pause(), tr.Pause()
	before := read(t, tr.dir+"/count")
	first()
	write(t, tr.dir+"/go", "")
	time.Sleep(100 * time.Millisecond)
	select {
	case <-tr.done:
		t.Error("the run ended while paused")
	default:
	}
	if read(t, tr.dir+"/count") != before {
		t.Error("the run wrote while paused")
	}
	second()
	if tr.wait(); tr.output.String() != "0\n" {
		t.Errorf("the shell noticed: %q", &tr.output)
	}
}

func TestAppArmorCommandMatchesTheShippedProfile(t *testing.T) {
	shipped, err := os.ReadFile("../../packaging/apparmor/porta")
	if errors.Is(err, os.ErrNotExist) && os.Getenv("HOME") == "" {
		t.Skip("running from a copy of the test binary")
	}
	check(t, err)
	command := installProfile("/home/o'wner/porta")
	echo, _, _ := strings.Cut(command, " | ")
	profile, err := exec.Command("sh", "-c", echo).Output()
	check(t, err)
	for _, part := range []string{"abi <abi/4.0>,", "flags=(unconfined) {", "userns,"} {
		if !bytes.Contains(profile, []byte(part)) || !bytes.Contains(shipped, []byte(part)) {
			t.Errorf("%q is not in both profiles", part)
		}
	}
	if !bytes.Contains(profile, []byte(`"/home/o'wner/porta"`)) {
		t.Errorf("the profile does not name the binary: %s", profile)
	}
}
