package main

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"porta/internal/cli"
)

func writeCommands(share folder, version string) error {
	root := cli.Commands()
	root.Short, root.DisableAutoGenTag = "stand between an AI agent and everything it can affect", true
	var errs []error
	for name, generate := range map[string]func(io.Writer) error{
		"bash-completion/completions/porta":    func(w io.Writer) error { return root.GenBashCompletionV2(w, true) },
		"fish/vendor_completions.d/porta.fish": func(w io.Writer) error { return root.GenFishCompletion(w, true) },
		"zsh/site-functions/_porta":            root.GenZshCompletion,
	} {
		var script bytes.Buffer
		errs = append(errs, generate(&script), share.write(name, script.Bytes()))
	}
	return errors.Join(append(errs, writeManual(share, version, root))...)
}

// writeManual writes a page for cmd and for each command under it. Their date is SOURCE_DATE_EPOCH.
func writeManual(share folder, version string, cmd *cobra.Command) error {
	cmd.Long = asMarkdown(cmp.Or(cmd.Long, cmd.Short))
	var page bytes.Buffer
	errs := []error{
		doc.GenMan(cmd, &doc.GenManHeader{Source: "porta " + version, Manual: "porta"}, &page),
		share.write("man/man1/"+strings.ReplaceAll(cmd.CommandPath(), " ", "-")+".1", page.Bytes()),
	}
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			errs = append(errs, writeManual(share, version, sub))
		}
	}
	return errors.Join(errs...)
}

// asMarkdown keeps the indented lines of a help text, which are tables and examples, as they are laid out.
func asMarkdown(help string) string {
	var text strings.Builder
	wasIndented := false
	for line := range strings.Lines(help) {
		indented := strings.HasPrefix(line, "  ")
		if indented != wasIndented {
			text.WriteString("\n")
		}
		if wasIndented = indented; indented {
			text.WriteString("  " + line)
		} else {
			text.WriteString(strings.NewReplacer("<", `\<`, "*", `\*`).Replace(line))
		}
	}
	return text.String()
}
