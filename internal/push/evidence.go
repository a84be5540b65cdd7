package push

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize/english"

	"porta/internal/mirror"
	"porta/internal/request"
)

// Evidence shows all that a push would add and drop, after whatever in it looks like a secret.
func (t *Tool) Evidence(ctx context.Context, r *request.Request, page *request.Page) error {
	s, err := t.find(r.Call)
	if err != nil && r.State.Ended() {
		page.Fact("commits", "no longer kept")
		return nil
	} else if err != nil {
		return err
	}
	var pointers []mirror.Pointer
	if s.Added.Count > 0 {
		if pointers, err = s.stage.Pointers(ctx, s.Added); err != nil {
			return err
		}
	}
	if s.LFS == 0 && len(pointers) > 0 {
		page.Warn(fmt.Sprintf("the commits point to %s whose content would not be pushed: the repository has no LFS store",
			english.Plural(len(pointers), "LFS file", "")))
		pointers = nil
	}
	if err := s.scan(ctx, pointers, page.Warn); err != nil {
		return err
	}

	quote := func(format request.Format, title string) func(io.Reader) error {
		return func(text io.Reader) error {
			buffered := bufio.NewReader(text)
			if _, err := buffered.Peek(1); errors.Is(err, io.EOF) {
				return nil
			}
			return page.QuoteAs(format, title, buffered)
		}
	}
	if s.Dropped.Count > 0 {
		if err := s.stage.ReadSummary(ctx, s.Dropped, quote(request.Commits, "Commits dropped")); err != nil {
			return err
		}
	}
	for _, tag := range s.Tags {
		if err := s.stage.ReadTag(ctx, tag, quote("", "Tag "+tag)); err != nil {
			return err
		}
	}
	if s.Added.Count == 0 {
		return nil
	}
	err = errors.Join(
		s.stage.ReadSummary(ctx, s.Added, quote(request.Commits, "Commits pushed, oldest first")),
		s.stage.ReadPatches(ctx, s.Added, func(patches io.Reader) error { return s.showPatches(page, patches) }),
		s.stage.ReadEmptyFolders(ctx, s.Added, quote("", "Empty folders")))
	for _, p := range pointers {
		err = errors.Join(err, s.showContent(page, p))
	}
	return err
}

func (s staged) showPatches(page *request.Page, patches io.Reader) error {
	text := newAbridger(patches)
	err := page.QuoteAs(request.Diff, "Each commit whole, with its difference from each parent", text)
	if text.files > 0 {
		page.Warn(fmt.Sprintf("the commits change %s, shown only in part. To inspect one: %s COMMIT:PATH",
			english.Plural(text.files, "binary file", ""), s.stage.ShowCommand()))
	}
	return err
}

// showContent treats LFS content as the door treats any file: whole if it is text, else by where to inspect it.
func (s staged) showContent(page *request.Page, p mirror.Pointer) error {
	f, err := os.Open(s.stage.Content(p))
	if err != nil {
		return err
	}
	defer f.Close()
	content := bufio.NewReader(f)
	name := fmt.Sprintf("LFS file %s, of %d bytes", p.Path, p.Size)
	if head, _ := content.Peek(content.Size()); bytes.IndexByte(head, 0) >= 0 { // Quote meets any error again.
		page.Warn(name + ", is not text. To inspect it, open " + f.Name())
		return nil
	}
	return page.Quote(name, content)
}
