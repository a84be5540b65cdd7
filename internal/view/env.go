package view

import (
	"maps"
	"os"
	"slices"
)

// harmlessVariables pass into every run: they describe the terminal and the
// locale, or choose among the versions of a toolchain.
var harmlessVariables = []string{
	"TERM", "COLORTERM", "TERM_PROGRAM", "COLUMNS", "LINES", "NO_COLOR", "FORCE_COLOR", "CLICOLOR",
	"TZ", "LANG", "LANGUAGE", "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_MONETARY", "LC_NUMERIC", "LC_TIME",
	"PYENV_VERSION", "RBENV_VERSION", "NODENV_VERSION", "RUSTUP_TOOLCHAIN", "GOTOOLCHAIN",
}

func (h *host) environment(tools *tools) map[string]string {
	env := maps.Clone(tools.env)
	for _, name := range slices.Concat(harmlessVariables, h.Env) {
		if value, ok := os.LookupEnv(name); ok {
			env[name] = value
		}
	}
	maps.Copy(env, h.Set)
	return env
}
