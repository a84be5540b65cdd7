package worker

import (
	"os"
	"slices"
	"strings"

	"porta/internal/config"
	"porta/internal/gitrepo"
)

// handedSecrets returns what the owner hands a run by name, and no pattern may recognise:
// the variables under [sandbox] env, and the values in the files under show.
func handedSecrets(cfg *config.Config) []string {
	const shortest, largestFile = 8, 64 << 10
	const padding = " \t\r\n\"'\ufeff"
	var values []string
	for _, name := range cfg.Sandbox.Env {
		values = append(values, os.Getenv(name))
	}
	for _, path := range cfg.Sandbox.Show {
		text, _ := gitrepo.ReadFile(path, largestFile) // What is not a small file is left to the patterns.
		for line := range strings.Lines(string(text)) {
			if _, value, assigned := strings.Cut(line, "="); assigned {
				line = value
			}
			uncommented, _, _ := strings.Cut(line, " #")
			values = append(values, strings.Trim(line, padding), strings.Trim(uncommented, padding))
		}
	}
	return slices.DeleteFunc(slices.Compact(values), func(value string) bool { return len(value) < shortest })
}
