package gitrepo

import (
	"bufio"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"porta/internal/paths"
)

const (
	maxObject = 32 << 20
	// gitTimeout bounds each wait for git, since a FIFO could stand for any object.
	gitTimeout = 20 * time.Second
)

// The modes of a tree's entries.
const (
	ModeFile       = "100644"
	ModeExecutable = "100755"
	ModeSymlink    = "120000"
	modeTree       = "40000"
	modeSubmodule  = "160000"
)

// TreeEntry is a file in a commit. The zero TreeEntry is one that is not there.
type TreeEntry struct{ Mode, ID string }

// IsID reports whether s is the full name of an object.
func IsID(s string) bool {
	return (len(s) == 40 || len(s) == 64) && strings.Trim(s, "0123456789abcdef") == ""
}

// Objects reads the commits of a repository and its submodules. git does the
// unpacking, in an empty repository of porta's that borrows only their objects.
// Each is checked against its name. One that is forged, or cannot be read for any
// reason, is simply not there.
type Objects struct {
	ctx          context.Context
	cancel       context.CancelFunc
	git, scratch string
	newHash      func() hash.Hash
	ready        bool

	batch   *exec.Cmd
	ask     io.Writer
	answers *bufio.Reader
	commits map[string]commit
	entries map[[2]string]TreeEntry
}

type commit struct {
	tree    string
	parents []string
}

// NewObjects prepares to read gitDir with the program git, using the new folder scratch.
func NewObjects(ctx context.Context, git, scratch, gitDir string) *Objects {
	repo := Repo{CommonDir: gitDir}
	o := &Objects{git: git, scratch: scratch, newHash: repo.hash(), commits: map[string]commit{}, entries: map[[2]string]TreeEntry{}}
	o.ctx, o.cancel = context.WithCancel(ctx)

	var alternates strings.Builder
	for _, top := range append(repo.Worktrees(), gitDir) {
		for _, dir := range append(Modules(top), top) {
			if paths.Exists(dir, "objects") {
				alternates.WriteString(quote(dir+"/objects") + "\n")
			}
		}
	}
	config := Config{{"core.repositoryformatversion", "1"}, {"core.bare", "true"}, {"core.commitgraph", "false"}}
	if o.newHash().Size() == 32 {
		config = append(config, Entry{"extensions.objectformat", "sha256"})
	}
	write := func(name string, data []byte) error { return os.WriteFile(filepath.Join(scratch, name), data, 0o600) }
	o.ready = errors.Join(os.MkdirAll(scratch+"/objects/info", 0o700), os.MkdirAll(scratch+"/refs", 0o700),
		write("HEAD", []byte("ref: refs/heads/main\n")), write("config", config.Encode()),
		write("objects/info/alternates", []byte(alternates.String()))) == nil
	return o
}

// Close ends git.
func (o *Objects) Close() {
	o.cancel()
	if o.batch != nil {
		_ = o.batch.Wait() // It was killed.
	}
}

func (o *Objects) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(o.ctx, o.git, args...)
	cmd.Dir = o.scratch
	cmd.Env = []string{"GIT_DIR=" + o.scratch, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull}
	return cmd
}

// Between returns commits that lead up to tips and not to bases, as git sees it, unchecked.
func (o *Objects) Between(bases, tips []string) []string {
	defer time.AfterFunc(gitTimeout, o.cancel).Stop()
	cmd := o.command("rev-list", "--ignore-missing", "--max-count=100000", "--stdin")
	cmd.Stdin = strings.NewReader(strings.Join(append([]string{strings.Join(tips, "\n")}, bases...), "\n^") + "\n")
	out, _ := cmd.Output() // A shallow clone ends in an error, after what there is.
	return strings.Fields(string(out))
}

// Written yields each of commits with each path that it adds or changes, as git sees it, unchecked.
func (o *Objects) Written(commits []string) iter.Seq2[string, string] {
	return func(yield func(commit, path string) bool) {
		defer time.AfterFunc(gitTimeout, o.cancel).Stop()
		cmd := o.command("diff-tree", "--stdin", "--root", "-r", "-c", "-z", "--name-status", "--no-renames", "--diff-filter=d")
		cmd.Stdin = strings.NewReader(strings.Join(commits, "\n") + "\n")
		out, err := cmd.StdoutPipe()
		if err != nil || cmd.Start() != nil {
			return
		}
		defer func() { _ = errors.Join(out.Close(), cmd.Wait()) }() // What git cannot read is simply not there.
		fields := bufio.NewReader(out)
		next := func() string {
			field, _ := fields.ReadString(0)
			return strings.TrimSuffix(field, "\x00")
		}
		// A commit's id is followed by a status and a path for each file.
		for commit, field := "", next(); field != ""; field = next() {
			if IsID(field) {
				commit = field
			} else if !yield(commit, next()) {
				return
			}
		}
	}
}

// BlobID returns the name that data has as a file in this repository.
func (o *Objects) BlobID(data []byte) string { return o.name("blob", data) }

func (o *Objects) name(kind string, data []byte) string {
	h := o.newHash()
	fmt.Fprintf(h, "%s %d\x00", kind, len(data))
	h.Write(data)
	return hex.EncodeToString(h.Sum(nil))
}

// Has reports whether the object id is there.
func (o *Objects) Has(id string) bool {
	kind, _ := o.read(id)
	return kind != ""
}

// Parents returns a commit's parents, or what a tag names.
func (o *Objects) Parents(id string) []string { return o.commit(id).parents }

// At returns what a commit has at a slash-separated path, also inside a submodule. The empty path is its tree.
func (o *Objects) At(id, path string) TreeEntry {
	entry := TreeEntry{modeTree, o.commit(id).tree}
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		if entry.Mode == modeSubmodule {
			entry = TreeEntry{modeTree, o.commit(entry.ID).tree}
		}
		if entry.Mode != modeTree {
			return TreeEntry{}
		}
		entry = o.entry(entry.ID, name)
	}
	if entry.ID == "" {
		return TreeEntry{}
	}
	return entry
}

func (o *Objects) commit(id string) commit {
	c, cached := o.commits[id]
	if cached {
		return c
	}
	if kind, data := o.read(id); kind == "commit" || kind == "tag" {
		header, _, _ := strings.Cut(string(data), "\n\n")
		for line := range strings.SplitSeq(header, "\n") {
			switch field, value, _ := strings.Cut(line, " "); field {
			case "tree":
				c.tree = strings.Clone(value)
			case "parent", "object":
				c.parents = append(c.parents, strings.Clone(value))
			}
		}
	}
	o.commits[id] = c
	return c
}

func (o *Objects) entry(tree, name string) TreeEntry {
	found, cached := o.entries[[2]string{tree, name}]
	if cached {
		return found
	}
	kind, data := o.read(tree)
	for in := (cursor{data: data}); kind == "tree" && len(in.data) > 0; {
		mode, entryName, _ := strings.Cut(in.text(), " ")
		if id := in.take(len(tree) / 2); entryName == name {
			found = TreeEntry{mode, hex.EncodeToString(id)}
			break
		}
	}
	o.entries[[2]string{tree, name}] = found
	return found
}

func (o *Objects) read(id string) (kind string, data []byte) {
	if !IsID(id) || !o.start() {
		return "", nil
	}
	defer time.AfterFunc(gitTimeout, o.cancel).Stop()
	fmt.Fprintln(o.ask, id)
	header, _ := o.answers.ReadString('\n')
	var size int
	if _, err := fmt.Sscanf(header, id+" %s %d\n", &kind, &size); err != nil {
		return "", nil
	}
	if size > maxObject {
		_, _ = o.answers.Discard(size + 1) // After a failure, so does the next read.
		return "", nil
	}
	data = make([]byte, size+1)
	if _, err := io.ReadFull(o.answers, data); err != nil || o.name(kind, data[:size]) != id {
		return "", nil
	}
	return kind, data[:size]
}

func (o *Objects) start() bool {
	if o.batch == nil && o.ready {
		cmd := o.command("cat-file", "--batch")
		ask, askErr := cmd.StdinPipe()
		answers, answersErr := cmd.StdoutPipe()
		if o.ready = errors.Join(askErr, answersErr) == nil && cmd.Start() == nil; o.ready {
			o.batch, o.ask, o.answers = cmd, ask, bufio.NewReader(answers)
		}
	}
	return o.ready
}
