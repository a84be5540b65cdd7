package planted

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"porta/internal/durable"
	"porta/internal/gitrepo"
	"porta/internal/request"
)

const (
	// maxSearched bounds the commits in which a file is looked for.
	maxSearched = 5000
	// longKept is how many commits, none a run's, must carry a file for it to count without finding its first.
	longKept = 1000
)

// ledger remembers, for one repository, which commits runs made.
type ledger struct {
	Runs []string
	// Owners are tips that runs moved on from, which are otherwise reached only through their commits.
	Owners []string
}

// history tells what the owner had committed to one repository before a run.
type history struct {
	objects *gitrepo.Objects
	byRuns  map[string]bool
	tips    []string
}

func (j *Job) ledgerFile(gitDir string) string {
	return j.State.Join("commits", request.Digest([]byte(gitDir))[:32]+".json")
}

func (s *scan) history(gitDir string) *history {
	if h, ok := s.histories[gitDir]; ok {
		return h
	}
	scratch := s.job.file("objects-" + request.Digest([]byte(gitDir))[:16])
	h := &history{objects: gitrepo.NewObjects(s.ctx, s.job.Git, scratch, gitDir)}
	s.histories[gitDir] = h
	known, _, err := durable.ReadJSON[ledger](s.job.ledgerFile(gitDir))
	if err != nil {
		s.fail(err)
		return h
	}
	h.byRuns = setOf(slices.Values(known.Runs))

	// An older run that is still live here has commits that no ledger lists yet.
	h.tips = tips(s.before, gitDir)
	jobs := slices.DeleteFunc(unswept(s.job.State), func(j *Job) bool { return !j.writable(gitDir) })
	if len(jobs) > 0 && jobs[0].Started.Before(s.job.Started) {
		h.tips = nil
		if older, err := openPast(jobs[0], func(error) {}); err == nil {
			h.tips = tips(older, gitDir)
			older.store.Close()
		}
	}
	h.tips = append(h.tips, known.Owners...)
	return h
}

// tips returns, sorted, the objects that a repository's refs name.
func tips(t tree, gitDir string) []string {
	refs := []string{gitDir + "/HEAD", gitDir + "/packed-refs", gitDir + "/refs"}
	for name := range t.list(gitDir + "/worktrees") {
		refs = append(refs, gitDir+"/worktrees/"+name+"/HEAD")
	}
	return tipsAt(t, refs...)
}

// tipsAt returns, sorted, the objects named by the refs at or beneath the given paths.
func tipsAt(t tree, refs ...string) []string {
	found := map[string]bool{}
	var add func(path string)
	add = func(path string) {
		n := t.read(path)
		if n.isDir() {
			for name := range t.list(path) {
				add(path + "/" + name)
			}
		}
		for line := range bytes.Lines(n.Data) {
			if id, _, _ := strings.Cut(strings.TrimSpace(string(line)), " "); gitrepo.IsID(id) {
				found[id] = true
			}
		}
	}
	for _, path := range refs {
		add(path)
	}
	return slices.Sorted(maps.Keys(found))
}

// committed reports whether n is merely a checkout of what the owner had committed at path.
func (s *scan) committed(path string, n node) bool {
	if s.job.Git == "" || !n.isText() && !n.isLink() || strings.Contains(path, "/.git/") {
		return false
	}
	mode := gitrepo.ModeFile
	if n.isLink() {
		mode = gitrepo.ModeSymlink
	} else if n.executable() {
		mode = gitrepo.ModeExecutable
	}
	// Outer repositories count too: they name their submodules' commits.
	for root := filepath.Dir(path); s.job.writable(root); root = filepath.Dir(root) {
		repo, _ := gitrepo.At(root)
		if !repo.Verified() || !isGitDir(s.before, repo.CommonDir) {
			continue
		}
		h := s.history(repo.CommonDir)
		for _, data := range slices.CompactFunc([][]byte{n.Data, bytes.ReplaceAll(n.Data, []byte("\r\n"), []byte("\n"))}, bytes.Equal) {
			if h.owners(strings.TrimPrefix(path, root+"/"), gitrepo.TreeEntry{Mode: mode, ID: h.objects.BlobID(data)}) {
				return true
			}
		}
	}
	return false
}

// owners reports whether a commit of the owner's has file at path, and did not inherit it from a run's.
func (h *history) owners(path string, file gitrepo.TreeEntry) bool {
	if !h.objects.Has(file.ID) {
		return false
	}
	inherited := map[string]bool{}
	return h.search(func(id string) bool {
		for range longKept {
			if h.byRuns[id] || inherited[id] || h.objects.At(id, path) != file {
				return false
			}
			inherited[id] = true
			parents := h.objects.Parents(id)
			i := slices.IndexFunc(parents, func(parent string) bool { return h.objects.At(parent, path) == file })
			if i < 0 {
				// A parent that cannot be read may be a run's, hidden to make this one look first.
				return !slices.ContainsFunc(parents, func(parent string) bool { return h.byRuns[parent] && h.objects.At(parent, "") == gitrepo.TreeEntry{} })
			}
			id = parents[i]
		}
		return true
	})
}

// search offers match the owner's commits, the tips first, until it accepts one.
func (h *history) search(match func(id string) bool) bool {
	seen := map[string]bool{}
	for queue := slices.Clone(h.tips); len(queue) > 0 && len(seen) < maxSearched+len(h.tips); queue = queue[1:] {
		if id := queue[0]; !seen[id] && !h.byRuns[id] {
			if seen[id] = true; match(id) {
				return true
			}
			queue = append(queue, h.objects.Parents(id)...)
		}
	}
	return false
}

// recordCommits notes the run's commits, so that no later run can pass them off as the owner's.
func (s *scan) recordCommits() {
	for _, gitDir := range s.gitDirs {
		if !s.job.writable(gitDir) {
			continue
		}
		before, now := tips(s.before, gitDir), tips(s.now, gitDir)
		added := without(now, before)
		if len(added) == 0 {
			continue
		}
		h := s.history(gitDir)
		made := h.objects.Between(before, added)
		if isGitDir(s.before, gitDir) { // All of a clone is new, and none of it the run's work.
			s.noteCommitted(h, gitDir, before)
		}
		slices.Sort(made)
		// git's word that a tip is an old commit rests on files that the run could forge.
		unsure := setOf(slices.Values(without(added, made)))
		h.search(func(id string) bool {
			delete(unsure, id)
			return len(unsure) == 0
		})
		s.fail(s.job.extendLedger(gitDir, slices.AppendSeq(made, maps.Keys(unsure)), without(before, now)))
	}
}

// noteCommitted finds the guarded files that the run's commits add or change. What it only fetched does not count.
func (s *scan) noteCommitted(h *history, gitDir string, before []string) {
	const maxCommits, maxNoted = 1000, 100
	fetched := tipsAt(s.now, gitDir+"/refs/remotes")
	local := without(tipsAt(s.now, gitDir+"/HEAD", gitDir+"/refs/heads", gitDir+"/refs/stash"), before)
	if len(local) == 0 {
		return
	}
	made := h.objects.Between(slices.Concat(before, fetched), local)
	for commit, path := range h.objects.Written(made[:min(len(made), maxCommits)]) {
		if len(s.inCommits) < maxNoted && isGuarded(path) && s.first("committed in "+gitDir, path, established) {
			s.inCommits = append(s.inCommits, Committed{path, commit})
		}
	}
}

func (j *Job) extendLedger(gitDir string, runs, left []string) error {
	file := j.ledgerFile(gitDir)
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	lock := flock.New(file + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	known, _, err := durable.ReadJSON[ledger](file)
	if err == nil {
		known.Runs = union(known.Runs, runs)
		known.Owners = without(union(known.Owners, left), known.Runs)
		err = durable.WriteJSON(file, known)
	}
	return errors.Join(err, lock.Close())
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// without returns the ids that are not in sorted.
func without(ids, sorted []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		_, found := slices.BinarySearch(sorted, id)
		return found
	})
}
