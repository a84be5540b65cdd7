package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"porta/internal/config"
	"porta/internal/hint"
	"porta/internal/policy"
)

var place = config.Place{Root: "/home/me/my project", Base: "/home/me/my project", Home: "/home/me"}

const nightLoop = `
[sandbox]
write = ["../build"]
read  = ["~/datasets"]
hide  = ["customers.db"]
set   = { DATABASE_URL = "postgres://localhost/test" }

[ceilings]
time = "90m"
memory = "none"
tokens = 3_000

[network]
read = ["docs.example.com", "*.mirror.example.com"]
presets = ["pnpm"]

[apis.forge]
url    = "https://api.forge.example"
secret = { env = "FORGE_TOKEN" }
ask    = ["POST /repos/acme/*/pulls"]

[tools.send_mail]
args    = { to = "email", subject = "line", body = "text" }
command = ["/usr/sbin/sendmail", "-i", "--", "{args.to}"]
stdin   = "To: {args.to}\nSubject: {args.subject}\n\n{args.body}"
require = ["args.to.endsWith('@example.com')"]
`

func TestParse(t *testing.T) {
	c, err := config.Parse([]byte(nightLoop), place)
	if err != nil {
		t.Fatal(err)
	}
	got := []any{c.Writable(), c.Sandbox.Read, c.Sandbox.Hide, c.Network.Presets, c.Tools["send_mail"].Rule.Effect, c.Ceilings}
	want := []any{
		[]string{place.Root, "/home/me/build"},
		[]string{"/home/me/datasets"},
		[]string{place.Root + "/customers.db"},
		[]config.Preset{config.PresetNpm},
		policy.Irreversible,
		config.Ceilings{Time: config.Duration(90 * time.Minute), Processes: 1024, Disk: 10 << 30, Tokens: 3000, TokensPerDay: 10_000_000, StoredPerDay: 1 << 30},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}

	saved, err := config.Parse([]byte("\ufeff"+strings.ReplaceAll(nightLoop, "\n", "\r\n")), place)
	if err != nil || !reflect.DeepEqual(saved.Grants(), c.Grants()) {
		t.Errorf("with a BOM and CRLF: %v", err)
	}
}

func tool(lines ...string) string {
	return "[tools.t]\nargs = { to = 'email', line = 'line', text = 'text', n = 'int' }\n" + strings.Join(lines, "\n")
}

func TestFaultsNameLineCauseAndMend(t *testing.T) {
	for _, c := range []struct {
		toml        string
		line        int
		cause, mend string
	}{
		{"\n[sandbx]", 2, "sandbx: unknown key", `did you mean "sandbox"`},
		{"[ceilings]\n\nMemory = '1GiB'", 3, "unknown key", `"memory"`},
		{"[apis.a]\nurl = 'https://a.example'\nsecret = { evn = 'K' }", 3, "apis.a.secret.evn", `"env"`},
		{"[[tests]]\n[[tests]]\nexpct = 'ask'", 3, "tests[2].expct", `"expect"`},
		{"[sandbox]\nwrite = 'build'", 2, "wrong kind", "a list"},
		{"[sandbox]\nset = { CI = 1 }", 2, "wrong kind", "quotes"},
		{"[sandbox]\nenv = ['AWS_*']", 2, "not the name", "whole"},
		{"[ceilings]\nstrict = 'yes'", 2, "wrong kind", "true or false"},
		{"[ceilings]\ntime = 60", 2, "not a duration", ""},
		{"[ceilings]\nmemory = '1,5GiB'", 2, "not a size", ""},
		{"[ceilings]\ntokens = 0", 2, "above zero", ""},
		{"[network]\nread = [\n'a.example',\n'https://b.example/x',\n]", 4, "network.read[2]", ""},
		{"[git]\nsign = true\nsign = false", 3, "sign", "each key once"},
		{"\xff\xfe[\x00", 1, "", "UTF-8"},
		{"[apis.a]", 1, "url is missing", "url ="},
		{"[apis.a]\nurl = 'https://me:pw@a.example'", 2, "user name", "secret ="},
		{"[apis.a]\nurl = 'https://a.example'\nallow = ['DELETE /x']", 3, "deletion", "ask"},
		{"[apis.a]\nurl = 'https://a.example'\nsecret = { file = '.token' }", 3, "within the agent's reach", "outside"},
		{"[sandbox]\nenv = ['K']\n[apis.a]\nurl = 'https://a.example'\nsecret.env = 'K'", 5, "real value", "placeholder"},
		{tool(), 1, "exactly one of", "command ="},
		{tool("command = []"), 3, "no program", "command ="},
		{tool("command = ['true']", "allow_when = 'true'"), 4, "needs a bound", "quota"},
		{tool("command = ['true']", "approver = 'customer'"), 4, "sentence to confirm", "confirm ="},
		{tool("command = ['true']", "quota = '3 a day'"), 4, "not a rate", ""},
		{tool("command = ['true']", "budgets = [{ sum = 'args.n', per = 'day' }]"), 4, "max above zero", "max ="},
		{tool("command = ['true']", "facts.f = { tool = 't' }"), 4, "more than read", "read"},
		{tool("command = ['true']", "[profiles.p]", "tools = ['tt']"), 5, "no [tools.tt]", `"t"`},
		{"[tools.t]\nmcp = 'isp'", 2, "no [mcp.isp]", ""},
		{tool("command = ['true']", "effect = 'safe'"), 4, "not one of", "irreversible"},
		{tool("command = ['true']", "require = ['args.too == 1']"), 4, `no argument "too"`, `"to"`},
		{tool("command = ['true']", "require = ['args.to ==']"), 4, "Syntax error", "CEL"},
		{tool("command = ['true']", "effect = 'delete'"), 1, "one target", "target ="},
		{tool("command = ['true']", "effect = 'delete'", "target = 'text'"), 5, "one thing", "type"},
		{tool("command = ['true']", "confirm = 'Send {args.line}?'"), 4, "model's words", "numbers"},
		{tool("command = ['echo', '{arg.to}']"), 3, "not a placeholder", "{args.NAME}"},
		{tool("command = ['./send.sh']"), 3, "agent can write", "move it"},
		{tool("command = ['mail', '--rc=/home/me/my project/rc']"), 3, "agent can write", "move it"},
		{"sandbox.write = ['~/out']\n" + tool("command = ['sh', '-c', '. $HOME/out/x']"), 4, "agent can write", "move it"},
		{tool("command = ['{args.line}']"), 3, "run as a command", "word of its own"},
		{tool("command = ['/bin/sh', '-ec', 'echo {args.line}']"), 3, "run as a command", "word of its own"},
		{tool("command = ['env', 'A=1', 'bash', '-o', 'pipefail', '-c', 'x={args.to}']"), 3, "run as a command", ""},
		{tool("command = ['python3.12', '-c', 'print({args.text})']"), 3, "run as a command", ""},
		{tool("command = ['ssh', 'host', 'notify', '{args.line}']"), 3, "run as a command", ""},
		{tool("command = ['timeout', '5', 'sh']", "stdin = '{args.text}'"), 4, "run as a command", ""},
		{tool("command = ['python3', '-W', 'ignore', '-c', 'print({args.line})']"), 3, "run as a command", ""},
		{tool("command = ['timeout', '-s', 'KILL', '5', 'sh', '-c', 'echo {args.line}']"), 3, "run as a command", ""},
		{tool("command = ['docker', 'exec', 'app', 'sh', '-c', 'echo {args.line}']"), 3, "run as a command", ""},
		{tool("command = ['perl', '-e', 'print 1;', '-e', '{args.line}']"), 3, "run as a command", ""},
		{tool("command = ['node', '--eval=f({args.line})']"), 3, "run as a command", ""},
		{tool("command = ['awk', '-F', ',', '{args.line}']"), 3, "run as a command", ""},
		{tool("command = ['ssh', '-p', '22', 'host']", "stdin = '{args.text}'"), 4, "run as a command", ""},
		{tool("command = ['sh', '-s', 'word']", "stdin = '{args.text}'"), 4, "run as a command", ""},
		{tool("command = ['tar', '--{args.line}']"), 3, "option's name", "--name="},
	} {
		_, err := config.Parse([]byte(c.toml), place)
		if err == nil || !strings.HasPrefix(err.Error(), fmt.Sprintf("porta.toml:%d: ", c.line)) ||
			!strings.Contains(err.Error(), c.cause) || hint.Of(err) == "" || !strings.Contains(hint.Of(err), c.mend) {
			t.Errorf("%q:\ngot %v (%s)\nwant line %d, %q (%s)", c.toml, err, hint.Of(err), c.line, c.cause, c.mend)
		}
	}
}

func TestArgumentsMayBeData(t *testing.T) {
	for _, toml := range []string{
		tool(`command = ['sh', '-c', 'notify "$1"', 'sh', '{args.text}']`, "stdin = '{args.text}'"),
		tool("command = ['sh', '-c', 'sleep {args.n}']", "confirm = 'Sleep {args.n} s?'"),
		tool("command = ['python3', '-u', '/opt/send.py', '{args.line}']", "stdin = 'note: {args.text}'"),
		tool("command = ['bash', '-eu', '-o', 'pipefail', '/opt/send.sh', '{args.line}']"),
		tool("command = ['node', '-e', 'console.log(`${process.argv}`)', '{args.line}']"),
		tool("command = ['python3', '-m', 'notify', '--to={args.to}', '-c', '{args.line}']"),
		tool("command = ['awk', '-v', 'x={args.line}', '{print x}']"),
		tool("command = ['sudo', '-u', 'ops', 'env', 'TO={args.to}', 'kubectl', 'drain', 'node', '{args.line}']"),
		tool("command = ['ssh', 'host', 'cat >> notes']", "stdin = '{args.text}'"),
		tool("command = ['python3', '/opt/send.py', '--to={args.to}', '{args.line}']"),
		tool("command = ['cat', '/home/me/my project-notes/x']", `stdin = "To: {args.to}\n\n{args.line}\n{args.text}"`),
	} {
		if _, err := config.Parse([]byte(toml), place); err != nil {
			t.Errorf("%s: %v", toml, err)
		}
	}
}

func TestALinkThroughTheWorkspaceIsWritable(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	root := filepath.Join(dir, "project")
	for _, err := range []error{
		os.Mkdir(root, 0o755), os.Symlink("/bin/sh", root+"/back"),
		os.Symlink("project/back", dir+"/through"), os.Symlink("/bin/sh", dir+"/direct"),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	c := config.Default(config.Place{Root: root})
	if !c.AgentCanWrite(dir+"/through") || c.AgentCanWrite(dir+"/direct") {
		t.Error("only the link that passes through the workspace is the agent's")
	}
}
