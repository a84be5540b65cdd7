package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

var self = sync.OnceValue(func() uint32 { return uint32(os.Geteuid()) })

// A walker reads one tree, on as many goroutines as keep the processors busy.
type walker struct {
	Options
	batch  *batch
	began  time.Time
	hidden map[string][]Exclusion // by last name

	ctx   context.Context
	fail  context.CancelCauseFunc
	idle  atomic.Int32 // how many more goroutines may be put to work
	reads atomic.Int64

	links  [64]sync.Mutex // by inode
	shared sync.Map       // from inode to Entry, for large files with hard links

	mu    sync.Mutex
	gaps  []Gap
	names map[uint64][]string // of the files with hard links, if they are to be detached
}

func walk(ctx context.Context, b *batch, root string, opt Options) (ID, []Gap, error) {
	w := &walker{Options: opt, batch: b, began: time.Now(), hidden: map[string][]Exclusion{}}
	w.ctx, w.fail = context.WithCancelCause(ctx)
	defer w.fail(nil)
	w.idle.Store(int32(workers() - 1))
	if w.Progress == nil {
		w.Progress = new(Progress)
	}
	for _, x := range opt.Exclude {
		name := path.Base(string(x.Path))
		w.hidden[name] = append(w.hidden[name], x)
	}
	old, err := b.store.top(opt.Previous)
	if err != nil {
		return ID{}, nil, err
	}
	dir, name, err := openParent(root)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		return ID{}, nil, nil
	}
	if err != nil {
		return ID{}, nil, err
	}
	defer unix.Close(dir)
	top := Entry{Name: name}
	w.update(dir, "", &top, &old)
	if err := context.Cause(w.ctx); err != nil {
		return ID{}, nil, err
	}
	if top.Kind == Symlink {
		return ID{}, nil, errors.New("it is a symlink")
	}
	top.Name = Top
	id, err := b.putListing([]Entry{top})
	if err != nil || len(w.names) == 0 {
		return id, w.gaps, err
	}
	stuck, err := w.detach(root)
	return id, append(w.gaps, stuck...), err
}

// pathOf names an entry of folder. The folder "" is the one above the top.
func pathOf(folder, name string) string {
	if folder == "" {
		return Top
	}
	return join(folder, name)
}

// update fills in e, of which only the name is known. It is left absent if the name has gone.
func (w *walker) update(dir int, folder string, e, old *Entry) {
	const patience = 8
	name := e.Name
	for try := 1; ; try++ {
		err := w.read(dir, folder, e, old)
		if err == nil {
			if w.Detached != nil && e.linked && e.Omitted == Kept {
				w.noteLink(folder, e)
			}
			return
		}
		unsteady := errors.Is(err, errSwapped) || errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, unix.EINTR)
		switch {
		case errors.Is(err, unix.ENOENT):
			*e = Entry{}
		case unsteady && try < patience:
			e.Name = name
			continue
		case unsteady || errors.Is(err, unix.EACCES) || errors.Is(err, unix.EPERM):
			w.omit(folder, e, Unreadable)
		default:
			w.fail(fmt.Errorf("%s: %w", pathOf(folder, name), err))
		}
		return
	}
}

func (w *walker) omit(folder string, e *Entry, why Omission) {
	e.Omitted = why
	w.mu.Lock()
	defer w.mu.Unlock()
	w.gaps = append(w.gaps, Gap{pathOf(folder, e.Name), e.Size, why})
}

func (w *walker) read(dir int, folder string, e, old *Entry) error {
	seen, err := status(dir, e.Name)
	if seen.linked && !old.vouchesFor(&seen) {
		// It may be open under another name, with a mode that is only lent.
		link := &w.links[seen.Inode%uint64(len(w.links))]
		link.Lock()
		defer link.Unlock()
		if seen, err = status(dir, e.Name); seen.Kind == Folder {
			return errSwapped
		}
	}
	if err != nil {
		return err
	}
	*e = seen
	switch {
	case w.isHidden(folder, e):
		*e = Entry{Name: e.Name, Kind: e.Kind, Omitted: Hidden, Inode: e.Inode}
	case e.Kind == Folder && len(folder)+len(e.Name) >= MaxPathLength:
		w.omit(folder, e, TooDeep)
	case old.vouchesFor(e) && (e.Kind != Folder || w.Frozen != nil && w.Frozen(pathOf(folder, e.Name), e.Changed)):
		e.Content, e.settled = old.Content, true
	case e.Kind == Folder:
		return w.readFolder(dir, pathOf(folder, e.Name), e, old)
	case e.Kind == File && e.Size > MaxFileSize:
		w.omit(folder, e, TooLarge)
	case e.Kind == File && w.Want != nil && !w.Want(pathOf(folder, e.Name)):
		e.Omitted = Unwanted
	case e.HasContent():
		err = w.readFile(dir, e)
		e.settled = w.hasSettled(e)
	}
	return err
}

// A walk that has many files to read is likely to wait for the disk, so it takes on more goroutines than processors.
const (
	manyReads    = 512
	extraReaders = 8
)

// readFile reads a large file once, however many names it has.
func (w *walker) readFile(dir int, e *Entry) error {
	const large = 64 << 10
	worthKeeping := e.linked && e.Size >= large
	if worthKeeping {
		if first, ok := w.shared.Load(e.Inode); ok && first.(*Entry).sameStatus(e) {
			e.Content = first.(*Entry).Content
			return nil
		}
	}
	if w.reads.Add(1) == manyReads {
		w.idle.Add(extraReaders)
	}
	err := readContent(w.ctx, dir, e, w.batch)
	if w.Progress.Bytes.Add(e.Size); err == nil && worthKeeping {
		w.shared.Store(e.Inode, new(*e))
	}
	return err
}

func (w *walker) isHidden(folder string, e *Entry) bool {
	for _, x := range w.hidden[e.Name] {
		if x.Inode == e.Inode || string(x.Path) == pathOf(folder, e.Name) {
			return true
		}
	}
	return false
}

// hasSettled reports whether the file system's clock had moved past e's change
// time before the walk began. Until then, another write could leave that time as it is.
func (w *walker) hasSettled(e *Entry) bool {
	tick := 25 * time.Millisecond
	if e.Changed.Nanosecond() == 0 { // A file system that counts whole seconds, or pairs of them.
		tick += 2 * time.Second
	}
	return e.Changed.Add(tick).Before(w.began)
}

var listings = sync.Pool{New: func() any { return new([]Entry) }}

func (w *walker) readFolder(parent int, folder string, e, old *Entry) error {
	h, err := open(parent, e.Name, e, unix.S_IRUSR|unix.S_IXUSR)
	if err != nil {
		return err
	}
	defer h.close()
	if h.Inode != e.Inode { // It may be a hidden one now.
		return errSwapped
	}
	*e = h.Entry
	room := listings.Get().(*[]Entry)
	defer listings.Put(room)
	if *room, err = w.batch.store.appendList((*room)[:0], old.listing()); err != nil {
		w.fail(err) // Whatever its cause, it says nothing of the folder.
		return err
	}
	entries := *room
	if !old.vouchesFor(e) { // Otherwise it holds the same names, and need not be listed.
		if entries, err = relist(h.fd, entries); err != nil {
			return err
		}
	}
	var changed atomic.Bool
	w.updateAll(h.fd, folder, entries, &changed)
	if err := w.ctx.Err(); err != nil {
		return err
	}
	e.settled = w.hasSettled(e)
	if !changed.Load() && len(entries) == len(*room) {
		e.Content = old.listing()
		return nil
	}
	if slices.ContainsFunc(entries, func(e Entry) bool { return e.Omitted == Unreadable && !e.Exists() }) {
		return unix.EACCES // It can be listed, but not entered.
	}
	e.Content, err = w.batch.putListing(entries)
	return err
}

// relist returns an entry for each name in dir, sorted: the old one, or one with only its name.
func relist(dir int, olds []Entry) ([]Entry, error) {
	buf := borrow(32 << 10)
	defer buffers.Put(buf)
	var names []string
	for {
		n, err := unix.ReadDirent(dir, *buf)
		if err != nil {
			return nil, err
		}
		if n == 0 {
			break
		}
		_, _, names = unix.ParseDirent((*buf)[:n], -1, names)
	}
	slices.Sort(names)
	names = slices.Compact(names) // A name that is replaced during the listing can come twice.
	entries := make([]Entry, len(names))
	for i, name := range names {
		entries[i] = Named(olds, name)
		entries[i].Name = name
	}
	return entries, nil
}

// updateAll brings old entries up to date, handing half of what is left to any idle processor.
func (w *walker) updateAll(dir int, folder string, entries []Entry, changed *atomic.Bool) {
	var helpers *sync.WaitGroup
	done := 0
	for ; done < len(entries) && w.ctx.Err() == nil; done++ {
		if rest := entries[done:]; w.idle.Load() > 0 && worthSharing(rest) {
			half := rest[len(rest)/2:]
			entries, helpers = entries[:len(entries)-len(half)], cmp.Or(helpers, new(sync.WaitGroup))
			w.idle.Add(-1)
			helpers.Go(func() {
				w.updateAll(dir, folder, half, changed)
				w.idle.Add(1)
			})
		}
		old := entries[done]
		entries[done] = Entry{Name: old.Name}
		if w.update(dir, folder, &entries[done], &old); entries[done] != old {
			changed.Store(true)
		}
	}
	w.Progress.Files.Add(int64(done))
	if helpers != nil {
		w.idle.Add(1)
		helpers.Wait()
		w.idle.Add(-1)
	}
}

// worthSharing reports whether entries may be more work than starting a goroutine is.
func worthSharing(entries []Entry) bool {
	return len(entries) > 64 ||
		len(entries) > 1 && slices.ContainsFunc(entries, func(e Entry) bool { return e.Kind == Folder || !e.Exists() })
}
