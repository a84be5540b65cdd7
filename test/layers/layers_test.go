// Package layers holds the direction of porta's imports.
package layers

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

type goPackage struct{ imports, deps []string }

var listing = sync.OnceValues(exec.Command("go", "list", "-f", `{{.ImportPath}};{{join .Imports " "}};{{join .Deps " "}}`, "porta/internal/...").Output)

// list returns the packages of porta, each as "./" and its name under internal.
func list(t *testing.T) map[string]goPackage {
	t.Helper()
	out, err := listing()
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

// rows returns the row of each package in the table of docs/architecture.md.
func rows(t *testing.T) map[string]int {
	t.Helper()
	page, err := os.ReadFile("../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "| Layer | Packages |")
	table, _, _ = strings.Cut(table, "\n\n")
	rows := map[string]int{}
	for row, line := range strings.Split(table, "\n") {
		for _, name := range regexp.MustCompile("`(.+?)`").FindAllStringSubmatch(line, -1) {
			if _, twice := rows["./"+name[1]]; twice {
				t.Errorf("docs/architecture.md lists %s twice", name[1])
			}
			rows["./"+name[1]] = row
		}
	}
	return rows
}

func TestImportsPointDownTheDocumentedLayers(t *testing.T) {
	packages, rows := list(t), rows(t)
	for name := range rows {
		if _, found := packages[name]; !found {
			t.Errorf("docs/architecture.md lists %s, which is no package", name)
		}
	}
	for name, p := range packages {
		own, listed := rows[name]
		if !listed {
			t.Errorf("%s needs a layer in docs/architecture.md", name)
		}
		for _, imported := range p.imports {
			if row, listed := rows[imported]; listed && row < own {
				t.Errorf("%s imports %s, which is in a layer above its own", name, imported)
			}
		}
	}
}

func TestSomePackagesStayApart(t *testing.T) {
	packages := list(t)
	leaves := []string{"./hint", "./durable", "./paths"}
	for _, rule := range []struct {
		name, because string
		only, never   []string
	}{
		{name: "./policy", because: "a decision rests on its inputs alone", only: []string{"./phrase"}},
		{name: "./sandbox", because: "PID 1 is in the run's reach, and must hold no key and open no door", only: append(leaves, "./sandbox/birth")},
		{name: "./snapshot", because: "a checkpoint must be restorable with nothing else", only: leaves},
		{name: "./relay", because: "approvals stay at home", never: []string{"./door", "./web", "./signin"}},
		{name: "./web/ui", because: "the relay shows pages too", never: []string{"./door", "./signin"}},
		{name: "./guard", because: "it runs before every command of the agent's, and must open no database", never: []string{"./store"}},
		{name: "./githelper", because: "it runs behind the walls, and holds no credential", never: []string{"./store", "./outside"}},
	} {
		for _, name := range slices.Concat([]string{rule.name}, rule.only, rule.never) {
			if _, found := packages[name]; !found {
				t.Errorf("there is no package %s", name)
			}
		}
		for _, dep := range packages[rule.name].deps {
			if slices.Contains(rule.never, dep) || rule.only != nil && strings.HasPrefix(dep, "./") && !slices.Contains(rule.only, dep) {
				t.Errorf("%s depends on %s, but %s", rule.name, dep, rule.because)
			}
		}
	}
}

func TestPolicyDoesNoIO(t *testing.T) {
	for _, imported := range list(t)["./policy"].imports {
		if root, _, _ := strings.Cut(imported, "/"); slices.Contains([]string{"os", "net", "io", "syscall", "database", "log"}, root) {
			t.Errorf("policy imports %s", imported)
		}
	}
}

func TestBirthIsInitialisedBeforeOS(t *testing.T) {
	if p, found := list(t)["./sandbox/birth"]; !found || slices.Contains(p.deps, "os") {
		t.Error("sandbox/birth must exist, and not depend on os")
	}
}
