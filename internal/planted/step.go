package planted

import (
	"context"
	"errors"
	"iter"
	"strings"

	"porta/internal/snapshot"
)

// Find returns what a sweep would set aside if root were as in step, a checkpoint
// taken during a run that began at before. It changes nothing. For each path
// beneath root it gives the bytes that the file may safely hold, or nil if it
// has to be as it was before the run. It takes no commit's word for a file.
func Find(ctx context.Context, store *snapshot.Store, root string, before, step snapshot.ID) (map[string][]byte, error) {
	s := newScan(ctx, &Job{Folders: []Folder{{Root: root, Before: before}}})
	defer s.close()
	s.before = newPast(s.job, store, s.fail)
	s.now = recorded{newPast(&Job{Folders: []Folder{{Root: root, Before: step}}}, store, s.fail), s.disk}
	s.search()

	found := map[string][]byte{}
	for path, n := range s.outcome {
		if !n.isText() || n.same(s.before.read(path)) {
			n.Data = nil
		}
		found[strings.TrimPrefix(path, root+"/")] = n.Data
	}
	return found, errors.Join(s.errs...)
}

// recorded is the disk, with a checkpoint in place of one folder.
type recorded struct {
	folder *past
	rest   *disk
}

func (r recorded) at(path string) tree {
	if r.folder.job.writable(path) {
		return r.folder
	}
	return r.rest
}

func (r recorded) stat(path string) node {
	if n := r.at(path).stat(path); !n.isLink() {
		return n
	}
	return r.read(path)
}

func (r recorded) read(path string) node { return r.at(path).read(path) }

func (r recorded) list(dir string) iter.Seq2[string, snapshot.Kind] { return r.at(dir).list(dir) }
