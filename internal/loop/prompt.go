package loop

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
	"unicode/utf8"

	"porta/internal/durable"
	"porta/internal/gitrepo"
	"porta/internal/hint"
	"porta/internal/request"
	"porta/internal/snapshot"
	"porta/internal/store"
)

// DefaultPrompt is the file in the workspace that a loop reads when none is named.
const DefaultPrompt = "PROMPT.md"

const maxPrompt = 1 << 20

// prompt returns the prompt as its owner left it. One run must not configure
// the next, so porta keeps a copy, and a change that was made while a run was
// going does not count.
func (b *Briefing) prompt(ctx context.Context) (string, error) {
	path := b.promptPath()
	text, readErr := b.readPrompt(path)
	if !b.Config.AgentCanWrite(path) {
		return text, readErr
	}
	copyPath := filepath.Join(b.Workspace.Dir(), "prompts", request.Digest([]byte(path)))
	kept, found, err := durable.ReadJSON[[]byte](copyPath)
	if err != nil || found && readErr == nil && string(kept) == text {
		return text, err
	}
	byRun, err := b.duringRun(ctx, changedAt(path))
	switch {
	case err != nil:
		return "", err
	case byRun && found:
		b.Say("%s was changed during a run, so your earlier version is used; to adopt the change, read it and touch the file while no run is going", path)
		return string(kept), nil
	case b.Prompt == "" && errors.Is(readErr, fs.ErrNotExist):
		return "", nil
	case b.Prompt == "" && byRun:
		b.Say("%s was written during a run, so it is not used; to use it, read it and name it with --prompt", path)
		return "", nil
	case readErr != nil:
		return "", readErr
	}
	return text, durable.WriteJSON(copyPath, []byte(text))
}

// promptPath spells the way to the workspace without symbolic links, so that
// any left in the path are ones that a run could have made.
func (b *Briefing) promptPath() string {
	path := filepath.Join(b.Workspace.Root, DefaultPrompt)
	if b.Prompt == "" {
		return path
	}
	path = b.Prompt
	for dir := b.Prompt; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if resolved, _ := filepath.EvalSymlinks(dir); resolved == b.Workspace.Root {
			path = resolved + b.Prompt[len(dir):]
		}
	}
	return path
}

func (b *Briefing) readPrompt(path string) (string, error) {
	if resolved, err := filepath.EvalSymlinks(path); err == nil && resolved != path && b.Config.AgentCanWrite(path) {
		return "", hint.With(fmt.Errorf("the prompt %s leads through a symbolic link that a run could change", path),
			"if %s is what you mean, name that with --prompt", resolved)
	}
	data, err := gitrepo.ReadFile(path, maxPrompt)
	if err != nil {
		return "", hint.With(fmt.Errorf("cannot read the prompt: %w", err), "name a text file of at most %d MiB with --prompt", maxPrompt>>20)
	}
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return "", hint.With(fmt.Errorf("the prompt %s is not UTF-8 text", path), "save it as UTF-8")
	}
	data = bytes.ReplaceAll(bytes.TrimPrefix(data, []byte("\uFEFF")), []byte("\r\n"), []byte("\n"))
	if len(bytes.TrimSpace(data)) == 0 {
		return "", hint.With(fmt.Errorf("the prompt %s is empty", path), "write in it what each cycle should do")
	}
	return string(data), nil
}

// changedAt returns when path was last written, moved or removed, by the one
// timestamp that a run cannot set.
func changedAt(path string) time.Time {
	for ; ; path = filepath.Dir(path) {
		if info, err := os.Lstat(path); err == nil {
			_, changed := snapshot.Stamp(info)
			return changed
		}
		if path == filepath.Dir(path) {
			return time.Time{}
		}
	}
}

// duringRun reports whether a run of this workspace was going at the given time.
func (b *Briefing) duringRun(ctx context.Context, at time.Time) (bool, error) {
	// Runs do not overlap, so only the newest that began before then can hold it. The database counts in microseconds.
	for run, err := range b.Door.DB.Runs(ctx, store.RunFilter{Workspace: b.Workspace.Root, Until: at.Add(time.Microsecond)}) {
		if err != nil {
			return false, err
		}
		if run.Started.Before(at) {
			return run.Ended.IsZero() || at.Before(run.Ended), nil
		}
	}
	return false, nil
}
