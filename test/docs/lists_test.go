//go:build linux

package docs

// notRun has, for each reason, how the commands start that the manual shows and this package does not run.
var notRun = map[string][]string{
	"it runs the tests or the benchmarks":     {"go test "},
	"it waits for a person to chat":           {"porta run -- codex  ", "porta run -- claude  "},
	"it needs a provider's network":           {"tailscale ", "curl https://relay.example.com", "ssh relay.example.com "},
	"it needs Docker":                         {"docker "},
	"it changes the machine's users or files": {"sudo useradd ", "sudo -iu porta ", "sudo cp ", "install -D "},
	"it needs a running systemd":              {"sudo systemctl ", "systemctl ", "loginctl ", "porta schedule --at"},
	"test/release runs it, on a release":      {"go install ", "sha256sum --check", "sudo dpkg ", "sudo tar "},
	"test/relay runs it, in an OAuth flow":    {"curl -s -w '%{redirect_url}'"},
	"test/relay runs it, on a broken task":    {"porta relay resolve "},
	"test/e2e runs that client, with a model": {"python3 python/helpbot.py", "(cd typescript && npm install"},
}

// fragments has, by a text that only it holds, the rest of each configuration that shows just a part of one.
var fragments = map[string]string{
	"confirm_in.pt-BR":     rebootRouter,
	"[profiles.assistant]": "[tools.read_file]\nmcp = 'isp'\n" + ispServer,
	`expect  = "refuse"`:   "[profiles.customer]\ntools = ['reboot_router']\n[tools.reboot_router]\n" + rebootRouter,
	`mcp        = "office"`: `
[profiles.assistant]
tools = ["send_mail", "create_file", "read_inbox", "get_passport"]
[tools]
read_inbox   = { mcp = "office", effect = "read" }
get_passport = { mcp = "office", effect = "read" }
[mcp.office]
url = "http://127.0.0.1:9000/mcp"`,
}

const (
	ispServer    = "[mcp.isp]\nurl = 'http://127.0.0.1:9000/mcp'"
	rebootRouter = `
mcp          = "isp"
facts.router = { tool = "get_router", args = { id = "args.router_id" } }
require      = ["router.account == caller.account"]
` + ispServer
)
