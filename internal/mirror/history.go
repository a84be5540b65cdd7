package mirror

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

// Range is the commits behind Tips and behind none of Bases. Being made of
// ids, it means the same commits, with the same content, for ever.
type Range struct {
	Tips  []string `json:"tips,omitempty"`
	Bases []string `json:"bases,omitempty"`
	Count int      `json:"count"`
}

func (r Range) revisions() []string {
	revisions := append([]string{}, r.Tips...)
	for _, base := range r.Bases {
		revisions = append(revisions, "^"+base)
	}
	return revisions
}

// Range returns the commits behind tips and behind none of others, naming only the bases that matter.
func (s *Stage) Range(ctx context.Context, tips, others []string) (Range, error) {
	found := Range{Tips: tips}
	err := s.git("rev-list", "--boundary", "--stdin").lines(Range{Tips: tips, Bases: others}.revisions()).stream(ctx, func(r io.Reader) error {
		lines := bufio.NewScanner(r)
		for lines.Scan() {
			if base, ok := strings.CutPrefix(lines.Text(), "-"); ok {
				found.Bases = append(found.Bases, base)
			} else {
				found.Count++
			}
		}
		return lines.Err()
	})
	if found.Count == 0 {
		found.Bases = tips
	}
	return found, err
}

// Tags returns the tag objects that lead from id to a commit. It refuses an id
// that leads to anything else, which no list of commits would show.
func (s *Stage) Tags(ctx context.Context, id string) (tags []string, err error) {
	const deepest = 8
	for range deepest + 1 {
		switch kind, err := s.git("cat-file", "-t", id).output(ctx); {
		case err != nil:
			return nil, fmt.Errorf("the object %s was not sent", id)
		case kind == "commit":
			return tags, nil
		case kind != "tag":
			return nil, errors.New("only commits, and tags of commits, can be pushed")
		}
		tags = append(tags, id)
		err = s.ReadTag(ctx, id, func(r io.Reader) error {
			_, err := fmt.Fscanf(r, "object %s", &id)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("more than %d tags lead to one another", deepest)
}

// ReadTag streams a tag object, byte for byte.
func (s *Stage) ReadTag(ctx context.Context, id string, read func(io.Reader) error) error {
	return s.git("cat-file", "tag", id).stream(ctx, read)
}

// CheckRef refuses a name that is not that of a ref.
func (s *Stage) CheckRef(ctx context.Context, name string) error {
	const longest = 1024
	if len(name) > longest || !utf8.ValidString(name) || !strings.HasPrefix(name, "refs/") || s.git("check-ref-format", name).run(ctx) != nil {
		return errors.New("that is not the name of a ref")
	}
	return nil
}

// ReadSummary streams a line for each commit, oldest first.
func (s *Stage) ReadSummary(ctx context.Context, r Range, read func(io.Reader) error) error {
	return s.log(r, "--date=iso", "--format=%H %ad %an <%ae> %s").stream(ctx, read)
}

// ReadPatches streams each commit, oldest first: its raw header and message,
// and its difference from every parent, with every file taken as text.
func (s *Stage) ReadPatches(ctx context.Context, r Range, read func(io.Reader) error) error {
	return s.log(r, "--format=raw", "--encoding=none", "--patch", "--diff-merges=separate", "--root", "--text",
		"--find-renames", "--no-textconv", "--no-ext-diff", "--ignore-submodules=none").stream(ctx, read)
}

// ReadEmptyFolders streams a line for each empty folder that a commit adds or removes. No patch shows those.
func (s *Stage) ReadEmptyFolders(ctx context.Context, r Range, read func(io.Reader) error) error {
	empty, err := s.git("hash-object", "-t", "tree", "--stdin").output(ctx)
	if err != nil {
		return err
	}
	return s.log(r, "--format=", "--name-status", "-t", "--diff-merges=separate", "--root", "--no-renames", "--find-object="+empty).stream(ctx, read)
}

func (s *Stage) log(r Range, options ...string) command {
	return s.git(append([]string{"log", "--stdin", "--topo-order", "--reverse"}, options...)...).lines(r.revisions())
}
