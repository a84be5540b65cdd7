package prove

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"porta/internal/config"
	"porta/internal/route"
)

// A Risk is one of three things that together let a stranger's text send out the
// owner's data. At most two should be present without the door between.
type Risk struct {
	Name    string   `json:"name"`
	Present bool     `json:"present"`
	Through []string `json:"through,omitempty"`
}

func risks(private, send []string) []Risk {
	// No sandbox can vouch for what an agent reads.
	untrusted := []string{"whatever the agent reads"}
	return []Risk{
		{"untrusted input", true, untrusted},
		{"private data", len(private) > 0, private},
		{"a way to send", len(send) > 0, send},
	}
}

func configuredRisks(c *config.Config) []Risk {
	private := slices.Concat(
		[]string{"the workspace"},
		listed("read", c.Sandbox.Read), listed("write", c.Sandbox.Write), listed("show", c.Sandbox.Show), listed("env", c.Sandbox.Env),
	)
	// A request that only reads still carries whatever is in its URL.
	send := slices.Concat(listed("open", c.Network.Open), listed("network read", c.Network.Read), listed("presets", c.Network.Presets))
	for _, name := range slices.Sorted(maps.Keys(c.APIs)) {
		api, key := c.APIs[name], "apis."+name
		send = append(send, listed(key+" hosted", api.Hosted)...)
		if api.Meter != "" || len(api.Allow) == 0 { // the model sees all in any case
			continue
		}
		private = append(private, key)
		send = append(send, listed(key+" allow", slices.DeleteFunc(slices.Clone(api.Allow), func(r route.Rule) bool {
			return r.Method() == "GET" || r.Method() == "HEAD"
		}))...)
	}
	return risks(private, send)
}

func listed[T any](key string, values []T) []string {
	if len(values) == 0 {
		return nil
	}
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = fmt.Sprint(value)
	}
	return []string{key + " = " + strings.Join(texts, ", ")}
}

// observedRisks counts a wall that could not be probed as missing.
func observedRisks(probes []Probe) []Risk {
	private, send := []string{"the workspace"}, []string(nil)
	for _, p := range probes {
		switch {
		case p.Verdict == Holds:
		case p.Name == homeSecretProbe:
			private = append(private, "your home")
		case p.Name == variablesProbe:
			private = append(private, "your variables")
		case p.Name == networkProbe:
			send = append(send, "the network")
		}
	}
	return risks(private, send)
}
