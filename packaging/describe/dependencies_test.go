package main

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

func TestAModuleNeedsAnAcceptedLicence(t *testing.T) {
	for _, c := range []struct {
		file, text string
		want       []string
	}{
		{"License.txt", "Permission is hereby granted,\r\nfree of charge, to any person", []string{"MIT"}},
		{"COPYING", "Redistribution and use in source and binary forms", []string{"BSD-2-Clause"}},
		{"LICENSE", "Redistribution and use in source and binary forms … to endorse or\n promote", []string{"BSD-3-Clause"}},
		{"LICENSE", "GNU GENERAL PUBLIC LICENSE Version 3", nil},
		{"license.go", "Permission is hereby granted, free of charge", nil},
	} {
		root := t.TempDir()
		if err := folder(root).write(c.file, []byte(c.text)); err != nil {
			t.Fatal(err)
		}
		var texts bytes.Buffer
		got, err := module{root: root, folders: map[string]bool{root: true}}.quoteTerms(&texts)
		if !slices.Equal(got, c.want) || (err == nil) != (c.want != nil) || err == nil && !strings.Contains(texts.String(), c.text) {
			t.Errorf("%s with %q gives %q, %v, and the texts %q; want %q", c.file, c.text, got, err, &texts, c.want)
		}
	}
}
