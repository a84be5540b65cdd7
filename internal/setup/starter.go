package setup

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"porta/internal/config"
	"porta/internal/gitrepo"
	"porta/internal/toolchain"
)

// Suggest returns the presets that suit the project at root: its registries, then its forges.
func Suggest(root string) ([]config.Preset, error) {
	presets := toolchain.Detect(root)
	repo, found := gitrepo.Find(root)
	if !found || !repo.Verified() {
		return presets, nil
	}
	local, err := repo.Local()
	for _, entry := range local {
		for _, forge := range []config.Preset{config.PresetGitHub, config.PresetGitLab} {
			host := string(forge) + "." // github.com, or a company's own such as gitlab.example.com
			hosted := strings.Contains(entry.Value, "//"+host) || strings.Contains(entry.Value, "@"+host)
			if entry.Key.Shape() == "remote.*.url" && hosted && !slices.Contains(presets, forge) {
				presets = append(presets, forge)
			}
		}
	}
	return presets, err
}

// Starter returns a first porta.toml, which grants the presets and nothing else.
func Starter(presets []config.Preset) []byte {
	names := make([]string, len(presets))
	for i, preset := range presets {
		names[i] = strconv.Quote(string(preset))
	}
	return fmt.Appendf(nil, SchemaLine+`
# What an agent may do under "porta run". A change counts after "porta trust".

[sandbox]                        # The workspace is writable; untracked secret files are hidden.
# write = ["../build"]           # other folders it may change
# read = ["~/datasets"]          # other folders it may read
# hide = ["customers.db"]        # more files to hide
# show = [".env.test"]           # secret files it may read
# env = ["CI"]                   # variables to pass in

[ceilings]                       # These are the defaults; "none" lifts one.
# time = "2h"
# memory = "4GiB"
# disk = "10GiB"
# tokens = 2_000_000

[network]                        # Nothing is reachable unless it is named here.
# Presets: go, npm, python, cargo, maven, github, gitlab.
presets = [%s]
# Hosts for GET, HEAD and git fetch. "porta allow HOST" adds one.
read = []
# open = ["127.0.0.1:5432"]      # any bytes; porta cannot see inside
`, strings.Join(names, ", "))
}
