package toolchain

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"porta/internal/config"
)

// Detect returns the presets for the projects at root and up to two folders below it.
func Detect(root string) []config.Preset {
	return slices.Compact(slices.Sorted(slices.Values(detect(root, 2))))
}

func detect(dir string, depth int) (presets []config.Preset) {
	entries, _ := os.ReadDir(dir) // What cannot be listed suggests nothing.
	for _, entry := range entries {
		switch name := entry.Name(); {
		case name == "go.mod", name == "go.work":
			presets = append(presets, config.PresetGo)
		case name == "package.json", name == "pnpm-lock.yaml", name == "pnpm-workspace.yaml":
			presets = append(presets, config.PresetNpm)
		case slices.Contains([]string{"pyproject.toml", "setup.py", "Pipfile", "uv.lock"}, name),
			strings.HasPrefix(name, "requirements") && strings.HasSuffix(name, ".txt"):
			presets = append(presets, config.PresetPython)
		case name == "Cargo.toml":
			presets = append(presets, config.PresetCargo)
		case name == "pom.xml":
			presets = append(presets, config.PresetMaven)
		case entry.IsDir() && depth > 0 && name[0] != '.' &&
			!slices.Contains([]string{"node_modules", "vendor", "target", "testdata", "venv"}, name):
			presets = append(presets, detect(filepath.Join(dir, name), depth-1)...)
		}
	}
	return presets
}
