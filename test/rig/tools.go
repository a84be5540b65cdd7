package rig

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Use puts the folder of one of the machine's programs first on the owner's PATH. It finds it as Need does.
func (w *World) Use(program string, patterns ...string) {
	w.Helper()
	w.OnPath(filepath.Dir(Need(w, program, patterns...)))
	if home, err := os.UserHomeDir(); err == nil && program == "cargo" { // rustup looks in the home, which is now another.
		w.Env = append(w.Env, "RUSTUP_HOME="+cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(home, ".rustup")))
	}
}

// OnPath puts a folder first on the owner's PATH.
func (w *World) OnPath(dir string) {
	for _, variable := range slices.Backward(w.Env) {
		if path, ok := strings.CutPrefix(variable, "PATH="); ok {
			w.Env = append(w.Env, "PATH="+w.Path(dir)+":"+path)
			return
		}
	}
}
