// Package pager shows a long text through the owner's pager, and never through one that an agent could have put in its place.
package pager

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"

	"porta/internal/hint"
	"porta/internal/state"
	"porta/internal/workspace"
)

// Pager is $PAGER or less, on a terminal.
type Pager struct {
	State          state.Dir
	Stdout, Stderr io.Writer
}

// Show pages what write says of a workspace, or with no pager prints it.
// Write runs to its end even if the reader leaves early, so that it finds every warning.
func (p Pager) Show(root string, write func(io.Writer) error) error {
	pager := p.command(root)
	if pager == nil {
		return write(p.Stdout)
	}
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt) // Ctrl-C is the pager's, while it has the terminal.
	defer signal.Stop(interrupts)

	text, feed := io.Pipe()
	written := make(chan error)
	go func() {
		err := write(feed)
		feed.Close()
		written <- err
	}()
	// The owner's own options for less could cut long lines short.
	pager.Stdin, pager.Stdout, pager.Stderr, pager.Env = text, p.Stdout, p.Stderr, append(os.Environ(), "LESS=FRX")
	failed := pager.Run()
	_, _ = io.Copy(io.Discard, text) // A pipe in memory cannot fail.
	if err := <-written; err != nil || failed == nil {
		return err
	}
	return hint.With(fmt.Errorf("the pager failed: %w", failed), "set PAGER to another, or to cat")
}

// command returns nil unless the pager is installed, and no run of the current workspace or of the other could have put it there.
func (p Pager) command(other string) *exec.Cmd {
	words := strings.Fields(cmp.Or(strings.TrimSpace(os.Getenv("PAGER")), "less"))
	for _, dir := range []string{".", other} {
		w, err := workspace.Find(p.State, dir)
		if err != nil { // It is on another machine, or gone.
			continue
		}
		cfg, err := w.Trusted()
		if err != nil {
			return nil
		}
		if words[0], err = cfg.LookPath(words[0]); err != nil {
			return nil
		}
	}
	if !filepath.IsAbs(words[0]) { // No workspace was found to vouch for it.
		return nil
	}
	return exec.Command(words[0], words[1:]...) //nolint:noctx // It lasts for as long as the owner reads.
}
