package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// userName is what the command's user is called inside a run.
const userName = "porta"

// kindMemory is an empty, writable folder in memory.
const kindMemory MountKind = -1

// newPlan flattens the layers of spec.
func newPlan(spec Spec) (*plan, error) {
	if len(spec.Command) == 0 {
		return nil, errors.New("no command to run")
	}
	env := map[string]string{"PATH": DefaultPath, "HOME": Home, "USER": userName, "LOGNAME": userName, "PWD": spec.Dir}
	mounts := map[string]Mount{Home: {Kind: kindMemory, Target: Home}, Tmp: {Kind: kindMemory, Target: Tmp}}
	for _, layer := range spec.Layers {
		maps.Copy(env, layer.Env)
		for _, m := range layer.Mounts {
			m.Target = filepath.Clean(m.Target)
			if !filepath.IsAbs(m.Target) || m.Target == "/" || m.binds() && !filepath.IsAbs(m.Source) {
				return nil, fmt.Errorf("cannot mount %q at %q: it takes absolute paths below /", m.Source, m.Target)
			}
			mounts[m.Target] = m
		}
	}
	p := &plan{
		Command: spec.Command, Dir: spec.Dir, TCP: spec.TCP, Unix: spec.Unix,
		Ceilings: spec.Ceilings,
	}
	// A path sorts before every path beneath it.
	for _, target := range slices.Sorted(maps.Keys(mounts)) {
		p.Mounts = append(p.Mounts, mounts[target])
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(env[name], "\x00") {
			return nil, fmt.Errorf("cannot set the variable %q", name)
		}
		p.Env = append(p.Env, name+"="+env[name])
	}
	return p, nil
}

func (m Mount) binds() bool { return m.Kind == KindReadOnly || m.Kind == KindWritable }

func (p *plan) getenv(name string) string {
	for _, entry := range p.Env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

func (p *plan) writable() []Mount {
	return slices.DeleteFunc(slices.Clone(p.Mounts), func(m Mount) bool { return m.Kind != KindWritable })
}
