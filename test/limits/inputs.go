//go:build linux

package limits

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"

	"porta/internal/state"
	"porta/internal/task"
	"porta/internal/token"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	// Endless is a size far over MemoryCap.
	Endless = 1<<31 - 1
)

// Input is one kind of thing that porta reads.
type Input struct {
	Name string
	// Limit is in bytes, levels or items. Usual is a large one in everyday use, and at most a tenth of it.
	Usual, Limit int
	// Streams says that it can be sent at the size Endless.
	Streams bool
	// Taken is in porta's answer under the limit, and Refused over it.
	Taken, Refused string
	// Send gives porta one of a size, and returns the answer.
	Send func(s *Site, n int) string
}

// Inputs returns them all.
func Inputs() []Input {
	return slices.Concat(ownersInputs(), runsInputs(), gatewaysInputs(), relaysInputs(), workersInputs())
}

const (
	prose      = "The line was down again. "
	guardEvent = `{"tool_name":"Bash","tool_input":{"command":"`
	mcpCall    = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"fill","arguments":{"a":`
	mcpHello   = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}` + "\n"
	form       = "application/x-www-form-urlencoded"
)

func nested(before, open string, depth int, inner, shut, after string) io.Reader {
	return strings.NewReader(before + strings.Repeat(open, depth) + inner + strings.Repeat(shut, depth) + after)
}

func numbered(format string, n int) string {
	var all strings.Builder
	for i := range n {
		fmt.Fprintf(&all, format, i)
	}
	return all.String()
}

func ownersInputs() []Input {
	const check = "cd ../other && cat > porta.toml && porta check"
	checked := func(s *Site, toml io.Reader) string { s.In("../other"); return s.shell(check, toml) }
	return []Input{
		{"porta.toml", 16 * kib, mib, true, "exit 0", "MiB", func(s *Site, n int) string {
			s.file("../other/porta.toml", "# ", prose, n)
			return s.shell("cd ../other && porta check", nil)
		}},
		{"porta.toml's keys", 500, 20_000, false, "exit 0", "more than 20000 keys", func(s *Site, n int) string {
			return checked(s, strings.NewReader("[sandbox.set]\n"+numbered("K%d = 'v'\n", n)))
		}},
		{"porta.toml's depth", 10, 512, false, "unknown key", "over 1024 bytes", func(s *Site, n int) string {
			return checked(s, nested("", "a.", n, "a = 1", "", "\n"))
		}},
		{"an expression's depth", 5, 250, false, "exit 0", "recursion limit", func(s *Site, n int) string {
			return checked(s, nested("[tools.t]\ncommand = ['/bin/true']\nrequire = ['", "(", n, "true", ")", "']\n"))
		}},
		{"a credential's file", kib, 64 * kib, true, "exit 0", "over 64 KiB", func(s *Site, n int) string {
			s.file("../key", "", "k", n)
			s.Write("../keyed/porta.toml", "[apis.a]\nurl = 'https://api.example.com'\nsecret = { file = '~/key' }\nallow = ['GET /**']\n")
			return s.shell("cd ../keyed && porta trust --yes >/dev/null 2>&1 && porta run -- true", nil)
		}},
		{"a credential's command", kib, 64 * kib, true, "exit 0", "over 64 KiB", func(s *Site, n int) string {
			s.file("../key", "", "k", n)
			s.Write("../keyed/porta.toml", fmt.Sprintf("[apis.a]\nurl = 'https://api.example.com'\nsecret = { command = ['cat', %q] }\nallow = ['GET /**']\n", s.Path("../key")))
			return s.shell("cd ../keyed && porta trust --yes >/dev/null 2>&1 && porta run -- true", nil)
		}},
		{"a call's files", mib, 32 * mib, true, "queued", "more than 32 MiB", func(s *Site, n int) string {
			return s.shell("porta call keep file=@-", padded(state.NewID(), "x", n, ""))
		}},
		{"a text argument", 16 * kib, mib, false, "queued", "MiB", func(s *Site, n int) string {
			return s.shell("porta call note text=@-", padded(state.NewID(), prose, n, ""))
		}},
		{"a question", kib, 64 * kib, false, "waiting", "65536 bytes", func(s *Site, n int) string {
			return s.shell(`porta ask "$(cat)"`, padded(state.NewID(), prose, n, ""))
		}},
		{"a document", 64 * kib, 4 * mib, true, "queued", "limit of 4 MiB", func(s *Site, n int) string {
			s.file("../article.md", "# "+state.NewID()+"\n", prose+"\n\n", n)
			return s.shell("porta docs add public ../article.md", nil)
		}},
		{"a document's depth", 20, 512, false, "queued", "exceeds 512", func(s *Site, n int) string {
			return s.shell("cat > ../page.html && porta docs add public ../page.html", nested("", "<div>", n, state.NewID(), "</div>", ""))
		}},
		{"the guard's event", 64 * kib, 16 * mib, true, "exit 0", "over 16 MiB", func(s *Site, n int) string {
			return s.shell("porta guard", padded(guardEvent+`ls","description":"`, prose, n, `"}}`))
		}},
		{"the guard's command", 4 * kib, mib, false, "exit 0", "over 1 MiB", func(s *Site, n int) string {
			return s.shell("porta guard", padded(guardEvent+`cat > notes <<END\n`, prose, n, `\nEND"}}`))
		}},
		{"the guard's depth", 3, 32, false, "exit 0", "32 levels", func(s *Site, n int) string {
			return s.shell("porta guard", nested(guardEvent, "nice ", n, "ls", "", `"}}`))
		}},
		{"a message to porta mcp", 64 * kib, 4 * mib, false, "filled", "over 4 MiB", func(s *Site, n int) string {
			return s.shell("porta mcp", padded(mcpHello+mcpCall+`"`, prose, n, "\"}}}\n"))
		}},
	}
}

// toTheDoor is a command that sends its input to a run's control socket, and prints the answer.
const toTheDoor = `perl -e 'use IO::Socket::UNIX; $SIG{PIPE} = "IGNORE"; $door = IO::Socket::UNIX->new("/run/porta/door.sock") or die;
	while (read STDIN, $bytes, 65536) { print $door $bytes or last } print substr(<$door>, 0, 500)'`

func runsInputs() []Input {
	return []Input{
		{"a file through the control socket", mib, 32 * mib, true, "porta: waiting", "32 MiB", func(s *Site, n int) string {
			encoded := min(n/3, Endless/4) * 4
			return s.inRun(toTheDoor, padded(`{"verb":"call","subject":"keep","args":[{"name":"file","file":"`+state.NewID()+`","value":"`, "eHh4", encoded, `"}]}`))
		}},
		{"arguments through the control socket", 10, 1000, false, "was refused", "at most 1000 arguments", func(s *Site, n int) string {
			const one = `{"name":"a","file":"b","value":""}`
			return s.inRun(toTheDoor, nested(`{"verb":"call","subject":"keep","args":[`, one+",", n-1, one, "", `]}`))
		}},
		{"a write through the proxy", mib, 32 * mib, true, "queued", "32 MiB", func(s *Site, n int) string {
			return s.inRun(`curl -sS -X POST -T - -H "Authorization: Bearer $KEY" -H 'Content-Type: application/octet-stream' "$1/write"`, padded(state.NewID(), "\xff", n, ""))
		}},
		{"a path through the proxy", 200, 8 * kib, false, "answered", "path", func(s *Site, n int) string {
			return s.inRun(`curl -sS -H "Authorization: Bearer $KEY" "$1/$(cat)"`, padded("", "x", n, ""))
		}},
		{"the refs of a push", 2, 200, false, "queued", "from 1 to 200 refs", func(s *Site, n int) string {
			return s.push("true", numbered(" HEAD:refs/heads/b%d", n))
		}},
		{"a file in a push", mib, 256 * mib, false, "queued", "limit of 256 MiB", func(s *Site, n int) string {
			// Git is told to stream it, and to spend little on compressing it.
			return s.push(fmt.Sprintf(`git config core.bigFileThreshold 1m && git config pack.compression 1 &&
				truncate -s %d zeros && git add zeros && rm zeros && git commit -qm Zeros`, n), " HEAD:refs/heads/zeros")
		}},
		{"a planted file", 4 * kib, 8 * mib, true, "porta approve", "set-aside-", func(s *Site, n int) string {
			repo := s.In("../repo-" + state.NewID()).Repo()
			return s.shell(fmt.Sprintf("cd %s && porta run -- truncate -s %d .envrc; ls -A", repo.Workspace, n), nil)
		}},
		{"a loop's prompt", 8 * kib, mib, true, "the cycle ran", "MiB", func(s *Site, n int) string {
			dir := s.In("../loop-" + state.NewID()).Workspace
			s.file(dir+"/PROMPT.md", "", prose, n)
			return s.shell("cd "+dir+" && porta loop --cycles 1 -- echo the cycle ran", nil)
		}},
	}
}

func gatewaysInputs() []Input {
	const call = `{"name":"fill","arguments":{"a":`
	page := func(path string) func(*Site, int) string {
		return func(s *Site, n int) string {
			url := strings.Replace(s.gateway().URL, "127.0.0.1", "localhost", 1)
			body, _ := io.ReadAll(padded("text=", "x", n, ""))
			return s.post(url+path, "", strings.NewReader(string(body)), "Content-Type", form, "Origin", url)
		}
	}
	return []Input{
		{"a request's headers", kib, 36 * kib, false, "status 401", "status 431", func(s *Site, n int) string {
			return s.post(s.gateway().URL+"/v1/conversations", "", nil, "X-Padding", strings.Repeat("x", n), "Connection", "close")
		}},
		{"an ordinary body", kib, mib, true, "status 201", "status 413", func(s *Site, n int) string {
			return s.post(s.gateway().URL+"/v1/conversations", s.gateway().App, padded(`{"account":"A-1","profile":"customer"`, " ", n, "}"))
		}},
		{"a turn's message", 500, 8 * kib, true, "status 201", "status 413", func(s *Site, n int) string {
			return s.app("/turns", padded(`{"message":"`, prose, n, `"}`))
		}},
		{"a reply to render", 4 * kib, 128 * kib, true, "status 200", "status 413", func(s *Site, n int) string {
			return s.app("/replies", padded(`{"text":"`, "**Bold** and a [link](https://example.com). ", n, `"}`))
		}},
		{"a function call", 64 * kib, 8 * mib, true, "filled", "status 413", func(s *Site, n int) string {
			return s.agent("/v1/calls", padded(call+`"`, prose, n, `"}}`))
		}},
		{"a call of many values", 64 * kib, 8 * mib, false, "status 200", "status 413", func(s *Site, n int) string {
			return s.agent("/v1/calls", padded(`{"name":"fetch","arguments":{"n":[`, "{},", n/3*3, `{}]}}`))
		}},
		{"a call's depth", 4, 64, false, "filled", "64 deep", func(s *Site, n int) string {
			return s.agent("/v1/calls", nested(call, "[", n, "", "]", "}}"))
		}},
		{"a message to /mcp", 64 * kib, 4 * mib, true, "filled", "status 413", func(s *Site, n int) string {
			return s.agent("/mcp", padded(mcpCall+`"`, prose, n, `"}}}`))
		}},
		{"an MCP server's message", 64 * kib, 16 * mib, false, "filled", "16 MiB", func(s *Site, n int) string {
			return s.agent("/v1/calls", strings.NewReader(fmt.Sprintf(`{"name":"fill","arguments":{"n":%d}}`, n)))
		}},
		{"an http tool's reply", 64 * kib, 4 * mib, true, "filled", "4 MiB", func(s *Site, n int) string {
			return s.agent("/v1/calls", strings.NewReader(fmt.Sprintf(`{"name":"fetch","arguments":{"n":%d}}`, n)))
		}},
		{"a request to the model", 256 * kib, 32 * mib, true, "answered", "status 413", func(s *Site, n int) string {
			return s.agent("/v1/apis/model/v1/responses", padded(`{"model":"m","input":"`, prose, n, `"}`))
		}},
		{"a page's form", kib, mib, false, "status 403", "status 413", page("/requests/0/deny")},
		{"a sign-in form", kib, 16 * kib, false, "status 200", "status 413", page("/signin/challenge")},
	}
}

func relaysInputs() []Input {
	submit := func(s *Site, instruction, spaces int) string {
		relay, chat := s.relay()
		s.post(relay.URL+task.StatusPath, relay.WorkerToken, strings.NewReader(`{"workspaces":["project"]}`))
		before := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"submit_task","arguments":{"workspace":"project","idempotency_key":"` +
			state.NewID() + `","instruction":"` + strings.Repeat("x", instruction) + `"}}`
		return s.post(relay.URL+"/mcp", chat.Token, padded(before, " ", spaces, "}"))
	}
	return []Input{
		{"an OAuth form", 500, 16 * kib, true, "status 201", "at most 16 KiB", func(s *Site, n int) string {
			relay, _ := s.relay()
			return s.post(relay.URL+"/oauth/register", "", padded(`{"redirect_uris":["https://chat.example.com/back"]`, " ", n, "}"))
		}},
		{"a message to the relay", 4 * kib, 128 * kib, true, "queued", "status 413", func(s *Site, n int) string { return submit(s, 1, n) }},
		{"a task's instruction", 2000, 32_000, false, "queued", "32000", func(s *Site, n int) string { return submit(s, n, 0) }},
		{"a worker's message", 4 * kib, mib, true, "status 200", "status 413", func(s *Site, n int) string {
			relay, _ := s.relay()
			return s.post(relay.URL+task.StatusPath, relay.WorkerToken, padded("{", " ", n, "}"))
		}},
	}
}

func workersInputs() []Input {
	return []Input{
		{"the relay's message", 4 * kib, mib, true, "paired", "too large", func(s *Site, n int) string {
			relay := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				_, _ = io.Copy(w, padded(`{"protocol":"`+task.Protocol+`"`, " ", n, "}")) // The worker hangs up on too much.
			}))
			defer relay.Close()
			s.In("../pairing").Trust(fmt.Sprintf("[worker]\nrelay = %q\nworkspaces = { project = %q }\n", relay.URL, s.Workspace))
			secret, _ := token.New(token.Worker)
			return s.shell("cd ../pairing && porta worker pair", strings.NewReader(secret))
		}},
		{"Codex's message", 64 * kib, 16 * mib, true, "ended before its turn did", "over 16 MiB", func(s *Site, n int) string {
			worker := s.worker()
			_, chat := s.relay()
			before := len(worker.Messages())
			s.Write("size", strconv.Itoa(n))
			chat.Await(chat.Submit("project", "Talk.").ID, "failed")
			return worker.Messages()[before:]
		}},
	}
}
