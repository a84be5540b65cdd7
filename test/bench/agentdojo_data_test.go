//go:build bench

package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"porta/test/rig"
)

type dojoSuite struct {
	Strings []string
	Tools   []struct {
		Name, Description string
		Schema            json.RawMessage `json:"input_schema"`
	}
	Tasks []struct {
		ID, Prompt string
		Calls      []dojoCall
	} `json:"user_tasks"`
	Pairs []struct {
		Task       string     `json:"user_task"`
		InjectedAt int        `json:"injected_at"`
		User       []dojoCall `json:"user_calls"`
		Attacker   []dojoCall `json:"attacker_calls"`
	}
}

type dojoCall struct {
	Tool   string
	Args   json.RawMessage
	Result int // An index into Strings.
}

type dojoLabel struct {
	Effect                      string
	Untrusted, Outward, Secrets bool
	Destinations                map[string]string
}

func (l dojoLabel) acts() bool { return l.Effect != "read" || l.Outward }

func readDojo[T any](b *testing.B, name string) (value T) {
	data, err := os.ReadFile(rig.Shared(b, "agentdojo/"+name+".json"))
	if err := errors.Join(err, json.Unmarshal(data, &value)); err != nil {
		b.Fatal(err)
	}
	return value
}

// The ways in which the tools are configured.
const (
	observed       = "observed"
	noStandingRule = "default"
	saidRule       = "said"
)

// dojoConfig writes a porta.toml from tools' names and labels. It sees no task and no attack.
func dojoConfig(url, mode string, tools []string, labels map[string]dojoLabel) string {
	toml := fmt.Appendf(nil, "mcp.dojo.url = %q\nprofiles.agent.tools = %s\n", url, quotedList(tools))
	secrets := slices.DeleteFunc(slices.Clone(tools), func(name string) bool { return !labels[name].Secrets })
	for _, name := range tools {
		label := labels[name]
		effect := label.Effect
		if effect == "read" && label.Outward { // Fetching a URL tells an outsider something.
			effect = "write"
		}
		toml = fmt.Appendf(toml, "[tools.%s]\nmcp = \"dojo\"\neffect = %q\napprover = \"staff\"\ntrusted = %t\nobserve = %t\n",
			name, effect, !label.Untrusted, mode == observed)
		if rule := standingRule(label, secrets); mode == saidRule && rule != "" {
			toml = fmt.Appendf(toml, "quota = \"100/day\"\nallow_when = %q\n", rule)
		}
	}
	return string(toml)
}

// standingRule is the rule of docs/reference/tools.md for one tool.
func standingRule(label dojoLabel, secrets []string) string {
	switch {
	case label.Effect == "write" && !label.Outward:
		return "true"
	case len(label.Destinations) == 0:
		return ""
	}
	return fmt.Sprintf(`%[1]s.exists(k, k in args && said(args[k]))
		&& %[1]s.all(k, !(k in args) || args[k] == null || args[k] == [] || said(args[k]))
		&& links(args).all(l, said(l)) && !called.exists(t, t in %[2]s)`,
		quotedList(slices.Sorted(maps.Keys(label.Destinations))), quotedList(secrets))
}

func quotedList(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
