// Package layers holds the direction of porta's imports.
package layers

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

type goPackage struct{ imports, deps []string }

// list returns the packages of porta, by their names under internal.
func list(t *testing.T) map[string]goPackage {
	t.Helper()
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}};{{join .Imports " "}};{{join .Deps " "}}`, "porta/internal/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string]goPackage{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), "porta/internal/", "./")) {
		parts := strings.Split(line, ";")
		packages[parts[0]] = goPackage{strings.Fields(parts[1]), strings.Fields(parts[2])}
	}
	return packages
}

func TestImportsPointOneWay(t *testing.T) {
	packages := list(t)
	leaves := []string{"./hint", "./durable", "./paths"}
	for _, rule := range []struct {
		name, because string
		only          []string
	}{
		{"./policy", "a decision rests on its inputs alone", []string{"./phrase"}},
		{"./sandbox", "PID 1 is in the run's reach, and must hold no key and open no door", append(leaves, "./sandbox/birth")},
		{"./snapshot", "a checkpoint must be restorable with nothing else", leaves},
	} {
		p, found := packages[rule.name]
		if !found {
			t.Errorf("there is no package %s", rule.name)
		}
		for _, dep := range p.deps {
			if strings.HasPrefix(dep, "./") && !slices.Contains(rule.only, dep) {
				t.Errorf("%s depends on %s, but %s", rule.name, dep, rule.because)
			}
		}
	}
	for _, edge := range []string{"./cli", "./run", "./catalog", "./toolbox", "./egress", "./control"} {
		if _, found := packages[edge]; !found || slices.Contains(packages["./door"].deps, edge) {
			t.Errorf("%s must exist, and the door must not depend on it", edge)
		}
	}
	for _, inbox := range []string{"./web", "./signin"} {
		if slices.Contains(packages["./relay"].deps, inbox) {
			t.Errorf("the relay depends on %s, but approvals stay at home", inbox)
		}
	}
	if slices.Contains(packages["./guard"].deps, "./store") {
		t.Error("the guard runs before every command of the agent's, and must open no database")
	}
}

func TestPolicyDoesNoIO(t *testing.T) {
	for _, imported := range list(t)["./policy"].imports {
		if root, _, _ := strings.Cut(imported, "/"); slices.Contains([]string{"os", "net", "io", "syscall", "database", "log"}, root) {
			t.Errorf("policy imports %s", imported)
		}
	}
}
