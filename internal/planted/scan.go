package planted

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"porta/internal/gitrepo"
	"porta/internal/paths"
	"porta/internal/snapshot"
)

// scan decides what a sweep does. It changes nothing itself: outcome holds what
// will stand at each path, and the search goes on through that.
type scan struct {
	ctx    context.Context
	job    *Job
	before *past
	now    tree
	next   future
	disk   *disk
	global gitrepo.Config // the owner's own

	outcome  map[string]node
	findings []finding
	held     int               // bytes in findings
	renamed  map[string]string // the harmless names of files that no request can carry

	seen      map[visit]bool
	gitDirs   []string
	histories map[string]*history
	inCommits []Committed
	errs      []error
}

// finding is one thing that a run wrote: a whole file or symlink, or edits to a git config.
type finding struct {
	path    string
	node    node
	edits   []gitrepo.Edit
	private bool // It never stood at path.
}

// age says how a file is judged.
type age bool

const (
	// established files were run from where they are before: only a change matters.
	established age = false
	// fresh files have just come to be run, as when their folder became a
	// repository. Having been there before, perhaps since an earlier run, is no excuse.
	fresh age = true
)

type visit struct {
	as, path string
	age      age
}

// newScan returns a scan of the disk, which lacks only its past.
func newScan(ctx context.Context, job *Job) *scan {
	s := &scan{ctx: ctx, job: job, outcome: map[string]node{}, renamed: map[string]string{}, seen: map[visit]bool{}, histories: map[string]*history{}}
	s.disk = &disk{fail: s.fail, mayLend: func(path string) bool { return job.writable(path) && !sealed(s.before.entry(path)) }}
	s.now, s.next = s.disk, future{s}
	return s
}

func (s *scan) close() {
	for _, h := range s.histories {
		h.objects.Close()
	}
	s.disk.close()
}

func (s *scan) fail(err error) {
	if err != nil && len(s.errs) < 10 {
		s.errs = append(s.errs, err)
	}
}

// first reports whether this is the first such visit.
func (s *scan) first(as, path string, a age) bool {
	v := visit{as, path, a}
	defer func() { s.seen[v] = true }()
	return !s.seen[v]
}

func (s *scan) search() {
	for _, file := range s.job.Credentials {
		s.recall(file)
	}
	for _, file := range gitrepo.GlobalFiles() {
		s.global = append(s.global, s.config(file, established)...)
	}
	for _, folder := range s.job.Folders {
		if repo, found := gitrepo.Find(filepath.Dir(folder.Root)); found {
			s.checkout(repo.Root) // Its hooks may lie down here.
		}
		s.trigger(folder.Root)
		s.walk(folder.Root, false)
	}
	s.formerTargets()
	for _, dir := range s.job.OnPath {
		for _, program := range shadowed {
			s.file(dir + "/" + program)
		}
	}
}

func (s *scan) walk(dir string, inPackages bool) {
	for name, kind := range s.now.list(dir) {
		switch {
		case strings.EqualFold(name, ".git"):
			s.checkout(dir)
		case name == "HEAD" && isGitDir(s.now, dir):
			s.hooksPaths(s.gitDir(dir), dir, !age(isGitDir(s.before, dir)))
		case !inPackages && triggers(name) != nil:
			s.trigger(dir + "/" + name)
		}
		if kind == snapshot.Folder {
			s.walk(dir+"/"+name, inPackages || holdsPackages(name))
		}
	}
}

// recall brings back a covered file that the run has carried off, as it can
// from a mount namespace of its own, to where the next run could read it.
func (s *scan) recall(file string) {
	old := s.before.read(file)
	if !old.exists() || s.now.stat(file).inode == old.inode {
		return
	}
	var look func(dir string)
	look = func(dir string) {
		for name, kind := range s.now.list(dir) {
			if path := dir + "/" + name; kind == snapshot.Folder {
				look(path)
			} else if s.now.stat(path).inode == old.inode && !s.coveredAgain(path) && s.now.read(path).same(old) {
				s.outcome[path], s.outcome[file] = node{}, old
				s.hold(finding{path: path})
			}
		}
	}
	look(s.job.folderOf(file).Root)
}

// coveredAgain is true of a config that is still a repository's, where the next run will find it.
func (s *scan) coveredAgain(path string) bool {
	dir, isConfig := strings.CutSuffix(path, "/config")
	return isConfig && s.now.stat(dir+"/HEAD").isText() && s.now.stat(dir+"/objects").isDir()
}

func (s *scan) trigger(path string) {
	for _, name := range triggers(filepath.Base(path)) {
		if dir, isTree := strings.CutSuffix(name, everything); isTree {
			s.tree(filepath.Join(path, dir))
		} else {
			s.file(filepath.Join(path, name))
		}
	}
}

// tree guards all that is beneath path, but for the checkouts that Claude Code keeps there.
func (s *scan) tree(path string) {
	resolved := s.file(path)
	if !s.job.writable(resolved) || !s.next.stat(resolved).isDir() || !s.first("tree", resolved, established) {
		return
	}
	for name := range s.next.list(resolved) {
		if name != "worktrees" || filepath.Base(path) != ".claude" {
			s.tree(resolved + "/" + name)
		}
	}
}

// file guards what path leads to, and returns where that is.
func (s *scan) file(path string) string {
	return s.reach(path, func(resolved string) { s.judge(resolved, established) })
}

// reach follows path and has judge look at its end, which may put back a symlink that leads further.
func (s *scan) reach(path string, judge func(resolved string)) string {
	for {
		if path = s.follow(path); path == "" {
			return ""
		}
		if judge(path); !s.next.stat(path).isLink() {
			return path
		}
	}
}

// follow returns where path will lead after the sweep, or "" for nowhere. Every
// symlink on the way is guarded, since it chooses the file.
func (s *scan) follow(path string) string {
	const maxLinks = 40
	at := "/"
	for links := 0; path != ""; {
		if !s.next.stat(at).isDir() {
			return ""
		}
		var name string
		name, path, _ = strings.Cut(path, "/")
		next := filepath.Join(at, name)
		if s.next.stat(next).isLink() {
			s.judge(next, established)
		}
		link := s.next.stat(next)
		if !link.isLink() {
			at = next
			continue
		}
		if links++; links > maxLinks {
			return ""
		}
		if path = string(link.Data) + "/" + path; path[0] == '/' {
			at = "/"
		}
	}
	return at
}

// written returns what the run left at path and what stood there before, if
// that is something which the owner has not accepted and no decision covers yet.
func (s *scan) written(path string, a age) (now, old node, ok bool) {
	if s.next.decided(path) || !s.reachable(path) {
		return now, old, false
	}
	if now = s.now.read(path); a == established {
		old = s.before.read(path)
	}
	return now, old, now.exists() && !now.isDir() && !now.same(old) && !s.hidden(path) && !s.committed(path, now)
}

// reachable reports whether the run could have written path.
func (s *scan) reachable(path string) bool {
	return s.job.writable(path) && !sealed(s.before.entry(path)) && !slices.ContainsFunc(s.job.Sheltered, func(dir string) bool {
		// From a mount namespace of its own a run can move such a folder away, or remove an empty one.
		return paths.Within(dir, path) && s.before.stat(dir).inode == s.now.stat(dir).inode && len(s.before.listing(dir)) > 0
	})
}

// hidden recognises a hidden file that went along with a renamed folder. It is
// the owner's, and a request would show it to the next run.
func (s *scan) hidden(path string) bool {
	return slices.ContainsFunc(s.job.folderOf(path).Hidden, func(e snapshot.Exclusion) bool {
		for at := path; s.job.writable(at); at = filepath.Dir(at) {
			if filepath.Base(string(e.Path)) == filepath.Base(at) && s.now.stat(at).inode == e.Inode {
				return true
			}
		}
		return false
	})
}

// judge sets aside what the run wrote at a real path.
func (s *scan) judge(path string, a age) {
	if !s.first("file", path, a) {
		return
	}
	if now, old, ok := s.written(path, a); ok && !now.isLFSHook() || s.revives(path, now, old) {
		s.setAside(path, now, old)
	}
}

func (s *scan) setAside(path string, now, instead node) {
	s.outcome[path] = instead
	s.hold(finding{path: path, node: now})
}

// hold keeps a finding, and its bytes for as long as one request can carry them.
func (s *scan) hold(f finding) {
	const maxFiles, maxBytes = 1000, 32 << 20
	if s.held += len(f.node.Data); s.held > maxBytes || len(s.findings) >= maxFiles {
		f.node.Data, f.node.unread = nil, true
	}
	if !f.offerable() && !f.private && f.node.Kind == snapshot.File {
		s.renamed[f.path] = fmt.Sprintf("%.200s.set-aside-%s", filepath.Base(f.path), s.job.Run)
	}
	s.findings = append(s.findings, f)
}
