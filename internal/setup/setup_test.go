package setup

import (
	"slices"
	"strings"
	"testing"

	"porta/internal/config"
	"porta/test/hosts"
)

func parse(t *testing.T, text string) *config.Config {
	t.Helper()
	c, err := config.Parse([]byte(text), config.Place{Root: "/project", Base: "/project", Home: "/home/owner"})
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return c
}

func TestWithHostOnlyInserts(t *testing.T) {
	// Each case is the file afterwards, with what is inserted between ‹ and ›.
	for name, marked := range map[string]string{
		"no file":            "‹[network]\nread = [\"new.example\"]\n›",
		"no table":           "[git]\nsign = true # why‹\n\n[network]\nread = [\"new.example\"]\n›",
		"no list":            "[network] # why‹\nread = [\"new.example\"]›\nopen = []\n\n[git]\n",
		"empty list":         "[network]\nread = [‹\"new.example\"›] # [why]\n",
		"one line":           "[network]\nread = [ \"a.example\"‹, \"new.example\"› ] # why\n",
		"lines with a comma": "[network]\nread = [\n\t'a.example', # why‹\n\t\"new.example\",›\n\t# \"b.example\",\n]\n",
		"lines with none":    "[network]\nread = [\n  \"a.example\"‹,› # why, then‹\n  \"new.example\"›\n]\n",
		"closed on the last": "[network]\nread = [\"a.example\",\n        \"b.example\"‹, \"new.example\"›]",
		"dotted":             "network.read = [\"a.example\"‹, \"new.example\"›]\n[git]\n",
		"dotted, no list":    "network.open = [\n]‹\nnetwork.read = [\"new.example\"]›\n[git]\n",
		"inline":             "network = { open = [], read = [‹\"new.example\"›] }\n",
		"inline, no list":    "network = {‹ read = [\"new.example\"],› open = [] }\n",
		"quoted, with a BOM": "\ufeff[\"network\"]\n'read' = [‹\"new.example\"›]\n",
		"a look-alike":       "[sandbox]\nread = [\"x\"]\nset.A = '''\n[network]\nread = []\n'''\n‹\n[network]\nread = [\"new.example\"]\n›",
	} {
		for _, newline := range []string{"\n", "\r\n"} {
			var before strings.Builder
			for piece := range strings.SplitSeq(strings.ReplaceAll(marked, "\n", newline), "›") {
				kept, _, _ := strings.Cut(piece, "‹")
				before.WriteString(kept)
			}
			if !strings.Contains(before.String(), newline) && newline != "\n" {
				continue
			}
			host := hosts.Of("new.example")[0]
			got, err := withHost([]byte(before.String()), host)
			if want := strings.NewReplacer("‹", "", "›", "", "\n", newline).Replace(marked); err != nil || string(got) != want {
				t.Errorf("%s: got %q, %v\nwant %q", name, got, err, want)
			} else if !slices.Contains(parse(t, string(got)).Network.Read, host) {
				t.Errorf("%s: the host is not in force in %q", name, got)
			}
		}
	}
}

func TestStarterGrantsOnlyItsPresets(t *testing.T) {
	presets := []config.Preset{config.PresetGo, config.PresetGitHub}
	starter := string(Starter(presets))
	c := parse(t, starter)
	if !slices.Equal(c.Network.Presets, presets) || len(c.Network.Read)+len(c.Network.Open)+len(c.Sandbox.Write)+len(c.Sandbox.Read) > 0 {
		t.Errorf("the starter grants %+v and %+v", c.Network, c.Sandbox)
	}

	var examples strings.Builder
	for line := range strings.Lines(starter) {
		if strings.Contains(line, " = ") {
			line = strings.TrimPrefix(line, "# ")
		}
		examples.WriteString(line)
	}
	if got := parse(t, examples.String()); got.Ceilings != c.Ceilings || len(got.Sandbox.Hide) != 1 {
		t.Errorf("with its examples in force the ceilings are %+v, not the defaults", got.Ceilings)
	}
}

func TestWithActionsReplacesOnlyItsOwnSection(t *testing.T) {
	first, err := WithActions([]byte("# Rules\r\nBe brief."), parse(t, `network.presets = ["npm"]`))
	if err != nil || !strings.Contains(string(first), "npm publish") {
		t.Fatalf("got %q, %v", first, err)
	}
	second, err := WithActions(append(first, "Written later.\r\n"...), parse(t, `
[tools.send_mail]
args = { to = "email" }
command = ["/bin/true", "--", "{args.to}"]`))
	text := string(second)
	if err != nil || !strings.HasPrefix(text, "# Rules\r\nBe brief.\r\n\r\n") || !strings.HasSuffix(text, sectionEnd+"\r\nWritten later.\r\n") ||
		strings.Contains(text, "npm publish") || strings.Count(text, "porta call send_mail to=EMAIL") != 1 ||
		strings.Count(text, "\n") != strings.Count(text, "\r\n") {
		t.Errorf("got %q, %v", text, err)
	}
	if _, err := WithActions([]byte(sectionStart+"\nThe owner's own words.\n"), parse(t, "")); err == nil {
		t.Error("a section with no end was overwritten")
	}
}
