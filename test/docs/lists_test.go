//go:build linux

package docs

// notRun has, for each reason, how the commands start that the manual shows and this package does not run.
var notRun = map[string][]string{
	"it runs the tests or the benchmarks":     {"go test ", "scripts/bench"},
	"it waits for a person to chat":           {"porta run -- codex  ", "porta run -- claude  "},
	"it needs a provider's network":           {"tailscale ", "curl https://relay.example.com", "ssh relay.example.com "},
	"it needs Docker":                         {"docker "},
	"it changes the machine's users or files": {"sudo useradd ", "sudo -iu porta ", "sudo cp ", "install -D "},
	"it needs a running systemd":              {"sudo systemctl ", "systemctl ", "loginctl ", "porta schedule --at"},
	"test/release runs it, on a release":      {"go install ", "sha256sum --check", "sudo dpkg ", "sudo tar "},
	"test/relay runs it, in an OAuth flow":    {"curl -s -w '%{redirect_url}'"},
	"test/e2e runs that client, with a model": {"python3 python/helpbot.py", "(cd typescript && npm install"},
}

// fragments has, by a text that only it holds, the rest of each configuration that shows just a part of one.
var fragments = map[string]string{}
