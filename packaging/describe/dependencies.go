package main

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// A module is one whose code is linked into porta.
type module struct {
	path, version, root string
	// folders are those of its linked packages, and all above them up to root. Any may have terms of its own.
	folders map[string]bool
}

// writeDependencies writes a line for each module, and all of their licences and notices whole.
func writeDependencies(share folder, target string) error {
	modules, err := linked(target)
	if err != nil {
		return err
	}
	var list, texts bytes.Buffer
	texts.WriteString("porta holds code of the modules below, unchanged, under these terms.\n" +
		"`go mod download MODULE@VERSION` fetches the source of each. That of std comes with Go.\n")
	for _, m := range modules {
		licences, err := m.quoteTerms(&texts)
		if err != nil {
			return fmt.Errorf("%s: %w", m.path, err)
		}
		fmt.Fprintf(&list, "%s\t%s\t%s\n", m.path, m.version, strings.Join(licences, ", "))
	}
	return errors.Join(share.write("doc/porta/dependencies.tsv", list.Bytes()), share.write("doc/porta/third-party-licences.txt", texts.Bytes()))
}

func linked(target string) ([]module, error) {
	const format = `{{if .Standard}}std	{{.Root}}	{{.Root}}	{{else if not .Module.Main}}{{.Module.Path}}	{{.Module.Dir}}	{{.Dir}}	{{.Module.Version}}{{end}}`
	goos, goarch, _ := strings.Cut(target, "/")
	list := exec.Command("go", "list", "-deps", "-f", format, "porta/cmd/porta")
	list.Env, list.Stderr = append(os.Environ(), "GOOS="+goos, "GOARCH="+goarch), os.Stderr
	out, err := list.Output()
	if err != nil {
		return nil, err
	}
	modules := map[string]module{}
	for line := range strings.Lines(string(out)) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		path, root, dir, version := fields[0], fields[1], fields[2], fields[3]
		if path == "std" {
			version = runtime.Version()
		}
		if _, seen := modules[path]; !seen {
			modules[path] = module{path, version, root, map[string]bool{}}
		}
		for ; len(dir) >= len(root); dir = filepath.Dir(dir) {
			modules[path].folders[dir] = true
		}
	}
	return slices.SortedFunc(maps.Values(modules), func(a, b module) int { return strings.Compare(a.path, b.path) }), nil
}

var termsFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)([-_][-\w]+)?(\.txt|\.md)?$`)

// quoteTerms copies the module's terms to texts, and returns the licences that it finds in them.
func (m module) quoteTerms(texts *bytes.Buffer) (licences []string, err error) {
	for _, dir := range slices.Sorted(maps.Keys(m.folders)) {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.IsDir() || !termsFile.MatchString(entry.Name()) {
				continue
			}
			path := filepath.Join(dir, entry.Name())
			text, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			fmt.Fprintf(texts, "\n======== %s@%s%s\n\n%s\n", m.path, m.version, strings.TrimPrefix(path, m.root), bytes.TrimRight(text, "\r\n"))
			licences = append(licences, accepted(string(text))...)
		}
		if len(licences) == 0 { // The root comes first.
			return nil, errors.New("it has no licence that porta accepts: read its terms, and see docs/contributing.md")
		}
	}
	slices.Sort(licences)
	return slices.Compact(licences), nil
}

// accepted returns the licences whose grant stands in text, of those that porta's dependencies may have.
func accepted(text string) (licences []string) {
	text = strings.Join(strings.Fields(strings.ToLower(text)), " ")
	bsd := "BSD-2-Clause"
	if strings.Contains(text, "endorse or promote") {
		bsd = "BSD-3-Clause"
	}
	for licence, grant := range map[string]string{
		"Apache-2.0": "apache license,? version 2\\.0",
		bsd:          "redistribution and use in source and binary forms",
		"ISC":        "distribute this software for any purpose with or without fee",
		"MIT":        "permission is hereby granted, free of charge",
		"MPL-2.0":    "mozilla public license,? version 2\\.0",
	} {
		if regexp.MustCompile(grant).MatchString(text) {
			licences = append(licences, licence)
		}
	}
	return licences
}
