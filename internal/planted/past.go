package planted

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"time"

	"porta/internal/durable"
	"porta/internal/gitrepo"
	"porta/internal/snapshot"
)

// past is a job's folders as they were before its run, with what porta itself has put there since.
type past struct {
	job      *Job
	store    *snapshot.Store
	fail     func(error)
	listings map[string][]snapshot.Entry
	amended  map[string]node
}

// amendment is a change that porta made while a run was live, which is not that run's.
type amendment struct {
	Path  snapshot.Path
	Node  node
	Edits []gitrepo.Edit // If any, these were made to the file, and Node is unset.
}

// amend tells of a change to each live run that can write there and started after since, before the change is made.
func amend(jobs []*Job, since time.Time, a amendment) error {
	for _, job := range jobs {
		if job.writable(string(a.Path)) && job.Started.After(since) {
			name := fmt.Sprintf("%d-%s", time.Now().UnixNano(), rand.Text())
			if err := durable.WriteJSON(filepath.Join(job.file("amendments"), name), a); err != nil {
				return err
			}
		}
	}
	return nil
}

func newPast(job *Job, store *snapshot.Store, fail func(error)) *past {
	return &past{job, store, fail, map[string][]snapshot.Entry{}, map[string]node{}}
}

// openPast reads a saved job's past. The caller closes its store.
func openPast(job *Job, fail func(error)) (*past, error) {
	store, err := snapshot.Open(job.Store)
	if err != nil {
		return nil, err
	}
	p := newPast(job, store, fail)
	entries, _ := os.ReadDir(job.file("amendments")) // Most jobs have none.
	for _, entry := range entries {
		a, found, err := durable.ReadJSON[amendment](filepath.Join(job.file("amendments"), entry.Name()))
		if err != nil || !found { // Still being written: the change has not been made.
			continue
		}
		if len(a.Edits) > 0 {
			a.Node = p.read(string(a.Path))
			if a.Node.Data, err = gitrepo.Rewrite(a.Node.Data, a.Edits); err != nil {
				continue
			}
		}
		p.amended[string(a.Path)] = a.Node
	}
	return p, nil
}

// entry returns the checkpoint's entry for path, or for the folder above it that the checkpoint left out.
func (p *past) entry(path string) snapshot.Entry {
	folder := p.job.folderOf(path)
	if folder == nil {
		return snapshot.Entry{}
	}
	if path == folder.Root {
		top, err := p.store.Lookup(folder.Before, snapshot.Top)
		p.fail(err)
		return top
	}
	entries := p.listing(filepath.Dir(path))
	if len(entries) == 1 && entries[0].Name == "" {
		return entries[0]
	}
	return snapshot.Named(entries, filepath.Base(path))
}

// listing returns what dir held. A folder that was left out holds one nameless entry, which is itself.
func (p *past) listing(dir string) []snapshot.Entry {
	entries, cached := p.listings[dir]
	if !cached {
		var err error
		if e := p.entry(dir); sealed(e) {
			e.Name = ""
			entries = []snapshot.Entry{e}
		} else {
			entries, err = p.store.List(e)
		}
		p.fail(err)
		p.listings[dir] = entries
	}
	return entries
}

// sealed reports whether e was out of the run's sight, and so of its reach.
func sealed(e snapshot.Entry) bool {
	return e.Omitted == snapshot.Hidden || e.Kind == snapshot.Folder && e.Omitted != snapshot.Kept
}

func (p *past) stat(path string) node {
	if n, ok := p.amended[path]; ok {
		return n
	}
	e := p.entry(path)
	return node{Kind: e.Kind, Perm: fs.FileMode(e.Perm).Perm(), inode: e.Inode, changed: e.Changed}
}

func (p *past) read(path string) node {
	n := p.stat(path)
	if _, ok := p.amended[path]; ok || n.Kind != snapshot.File && !n.isLink() {
		return n
	}
	e := p.entry(path)
	if n.unread = !e.HasContent() || e.Size > maxFile; !n.unread {
		var err error
		n.Data, err = p.store.Read(e)
		p.fail(err)
		n.unread = err != nil
	}
	return n
}

// content returns the bytes of n, which is or was made from what stood at path.
func (p *past) content(path string, n node) (io.Reader, error) {
	if !n.unread {
		return bytes.NewReader(n.Data), nil
	}
	return p.store.Reader(p.entry(path))
}

func (p *past) list(dir string) iter.Seq2[string, snapshot.Kind] {
	return func(yield func(string, snapshot.Kind) bool) {
		for _, e := range p.listing(dir) {
			if e.Name != "" && !yield(e.Name, e.Kind) {
				return
			}
		}
	}
}
