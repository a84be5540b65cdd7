package sign

import (
	"strings"
	"testing"
)

func TestCheck(t *testing.T) {
	const (
		id     = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
		people = "author Owner <owner@example.com> 1 +0000\ncommitter Owner <owner@example.com> 1 -0330\n"
		head   = "tree " + id + "\nparent " + id + "\n" + people
	)
	for payload, want := range map[string]bool{
		head + "\nSubject\n":                                                      true,
		"tree " + id + "\n" + people + "\n":                                       true,
		head + "encoding ISO-8859-1\n\ncaf\xe9":                                   true,
		head + "mergetag object " + id + "\n type commit\n \n Release\n\nMerge\n": true,

		"":                                   false,
		head:                                 false,
		"Dear bank,\n" + head + "\n":         false,
		head + "\nSubject\x00hidden":         false,
		head + "gpgsig x\n\nSubject\n":       false,
		head + "pay someone\n\nSubject\n":    false,
		"tree 4b82\n" + people + "\n":        false,
		"object " + id + "\ntype commit\n\n": false,
		"certificate version 0.1\n\n":        false,

		head + "\n" + strings.Repeat("x", maxCommit): false,
	} {
		if err := check([]byte(payload)); (err == nil) != want {
			t.Errorf("check(%.200q) = %v", payload, err)
		}
	}
}
