package snapshot

import (
	"context"
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// fewChanges is the most that are made durable one by one. More are cheaper to sync with their whole file system.
const fewChanges = 64

// An applier carries out one plan. Each step first looks at what is there, so a
// plan that was cut short can be applied again from its start.
type applier struct {
	store   *Store
	root    string
	at      *cursor
	scratch string

	strays  map[identity]string // where omitted files are that belong elsewhere
	homes   map[identity]bool   // omitted files that belong somewhere
	written map[identity]string // the first name given to each file with hard links
	left    map[string]error
}

// An identity recognises a file at another path.
type identity struct {
	inode   uint64
	name    string // of an omitted file, whose content is unknown
	content ID
}

func identify(e Entry) identity {
	if e.Omitted != Kept {
		return identity{inode: e.Inode, name: e.Name}
	}
	return identity{inode: e.Inode, content: e.Content}
}

func apply(s *Store, plan Plan, scratch string) ([]Leftover, error) {
	at, err := newCursor(plan.Root, len(plan.Changes) <= fewChanges)
	if err != nil {
		return []Leftover{{plan.Root, Top, err}}, nil
	}
	defer at.close()
	a := &applier{
		store: s, root: plan.Root, at: at, scratch: scratch, left: map[string]error{},
		strays: map[identity]string{}, homes: map[identity]bool{}, written: map[identity]string{},
	}
	for _, c := range plan.Changes {
		if c.Old.Omitted != Kept && identify(c.Old) != identify(c.New) {
			a.strays[identify(c.Old)] = c.Path
		}
		if c.New.Omitted != Kept {
			a.homes[identify(c.New)] = true
		}
	}
	err = a.pass(plan.Changes)
	if err == nil && len(a.strays) > 0 {
		// A stray that has since gone home may have been in the way.
		blocked := slices.DeleteFunc(slices.Clone(plan.Changes), func(c Change) bool { return a.left[c.Path] == nil })
		clear(a.left)
		err = a.pass(blocked)
	}
	for _, c := range slices.Backward(plan.Changes) {
		if err == nil && c.New.Kind == Folder && c.New.Omitted == Kept {
			err = a.try(c, a.finishFolder)
		}
	}
	if err = errors.Join(err, a.makeDurable()); err != nil {
		return nil, err
	}
	var left []Leftover
	for _, c := range plan.Changes {
		if why := a.left[c.Path]; why != nil {
			left = append(left, Leftover{plan.Root, c.Path, why})
		}
	}
	return left, nil
}

// pass removes from the bottom up, then creates from the top down.
func (a *applier) pass(changes []Change) error {
	for _, c := range slices.Backward(changes) {
		if a.mustRemove(c) {
			if err := a.try(c, a.remove); err != nil {
				return err
			}
		}
	}
	for _, c := range changes {
		if c.New.Exists() {
			if err := a.try(c, a.create); err != nil {
				return err
			}
		}
	}
	return nil
}

// try takes one step for c. Only a full disk, which the owner can mend, stops the plan.
func (a *applier) try(c Change, step func(c Change, dir int, now Entry) error) error {
	if _, givenUp := a.left[c.Path]; givenUp {
		return nil
	}
	dir, name, err := a.at.seek(c.Path)
	var now Entry
	if (errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR)) && !c.New.Exists() {
		err = nil // It went with its folder.
	} else if err == nil {
		if now, err = status(dir, name); err == nil || errors.Is(err, unix.ENOENT) {
			now.Name = name
			err = step(c, dir, now)
		}
	}
	if isFull(err) {
		return err
	}
	if err != nil {
		a.left[c.Path] = err
	}
	return nil
}

// mustRemove reports whether what is at c's path has to go, and cannot just be renamed over.
func (a *applier) mustRemove(c Change) bool {
	switch {
	case !c.Old.Exists() || c.Old.Omitted == Hidden:
		return false
	case c.Old.Omitted != Kept && a.homes[identify(c.Old)]:
		return false
	case c.New.Omitted != Kept:
		return a.strays[identify(c.New)] != ""
	}
	return !c.New.Exists() || (c.Old.Kind == Folder) != (c.New.Kind == Folder)
}

// holds reports whether now, which is the status of a name in dir, is what e describes.
func holds(dir int, now *Entry, e Entry) bool {
	if now.Kind != e.Kind || e.Kind == Folder {
		return now.Kind == e.Kind
	}
	if e.vouchesFor(now) {
		return true
	}
	if e.HasContent() && (now.Size != e.Size || readContent(context.Background(), dir, now, nil) != nil) {
		return false
	}
	return now.Same(e)
}

func (a *applier) remove(c Change, dir int, now Entry) error {
	switch {
	case !now.Exists():
		return nil
	case !holds(dir, &now, c.Old):
		if holds(dir, &now, c.New) || c.New.Omitted != Kept && c.New.Inode == now.Inode {
			return nil
		}
		return ErrChanged
	case now.Kind != Folder:
		return unix.Unlinkat(dir, now.Name, 0)
	}
	err := unix.Unlinkat(dir, now.Name, unix.AT_REMOVEDIR)
	if errors.Is(err, unix.ENOTEMPTY) {
		return ErrNotEmpty
	}
	return err
}

func (a *applier) create(c Change, dir int, now Entry) error {
	switch {
	case c.New.Omitted != Kept:
		return a.bringHome(c, dir, now)
	case c.Old.Omitted == Hidden && now.Exists():
		return ErrChanged
	case c.New.Kind == Folder && now.Kind == Folder:
		return nil
	case c.New.Kind == Folder:
		return unix.Mkdirat(dir, now.Name, 0o700)
	}
	_ = unix.Unlinkat(dir, a.scratch, 0) // It is there only after a crash.
	switch restored := holds(dir, &now, c.New); {
	case restored && now.ModTime.Equal(c.New.ModTime):
		a.noteLink(c)
		return nil
	case !restored && now.Exists() && !holds(dir, &now, c.Old):
		return ErrChanged
	case now.Kind == c.New.Kind && now.Inode == c.New.Inode && (restored || c.Old.HasContent() && c.Old.Size == c.New.Size && c.Old.Content == c.New.Content):
		return setStatus(dir, now.Name, c.New) // It is the very file, with the same bytes.
	}
	err := a.build(dir, c.New)
	if err == nil {
		err = unix.Renameat(dir, a.scratch, dir, now.Name)
	}
	if err != nil {
		_ = unix.Unlinkat(dir, a.scratch, 0) // It may not have been made.
		return err
	}
	a.noteLink(c)
	return nil
}

func (a *applier) noteLink(c Change) {
	if c.New.linked {
		a.written[identify(c.New)] = c.Path
	}
}

// from calls move with the place of another path in the tree.
func (a *applier) from(path string, move func(dir int, name string) error) error {
	other, err := newCursor(a.root, false)
	if err != nil {
		return err
	}
	defer other.close()
	dir, name, err := other.seek(path)
	if err != nil {
		return err
	}
	return move(dir, name)
}

// bringHome moves back a file that the store does not hold and that was carried off with its folder.
func (a *applier) bringHome(c Change, dir int, now Entry) error {
	stray := a.strays[identify(c.New)]
	switch {
	case now.Inode == c.New.Inode && (c.New.Omitted == Hidden || now.Same(c.New)):
		return nil
	case stray == "" && c.New.Omitted != Hidden:
		return ErrNotKept
	case stray == "" && now.Exists(): // Its owner has saved it anew.
		return nil
	case stray == "":
		return ErrHidden
	}
	how := uint(unix.RENAME_NOREPLACE)
	if c.Old.Omitted == Hidden && c.Old.Inode == now.Inode { // What took its name is not kept either, so it must not be lost.
		how = unix.RENAME_EXCHANGE
	}
	return a.from(stray, func(strayDir int, name string) error {
		if e, err := status(strayDir, name); err != nil || e.Inode != c.New.Inode {
			return ErrChanged
		}
		return unix.Renameat2(strayDir, name, dir, now.Name, how)
	})
}

// build makes e, whole, under the scratch name.
func (a *applier) build(dir int, e Entry) (err error) {
	if first := a.written[identify(e)]; first != "" && e.linked {
		link := func(firstDir int, name string) error { return unix.Linkat(firstDir, name, dir, a.scratch, 0) }
		if a.from(first, link) == nil { // Where no link can be made, a copy has the same bytes.
			return nil
		}
	}
	switch e.Kind {
	case File:
		err = a.writeFile(dir, e)
	case Symlink:
		var target []byte
		if target, err = a.store.Read(e); err == nil {
			err = unix.Symlinkat(string(target), dir, a.scratch)
		}
	case Pipe:
		err = unix.Mknodat(dir, a.scratch, unix.S_IFIFO, 0)
	case Socket:
		err = unix.Mknodat(dir, a.scratch, unix.S_IFSOCK, 0)
	default:
		err = ErrNotKept
	}
	if err != nil {
		return err
	}
	return setStatus(dir, a.scratch, e)
}

// writeFile leaves a hole for each chunk of zeros.
func (a *applier) writeFile(dir int, e Entry) (err error) {
	chunks, err := a.store.chunks(e)
	if err != nil {
		return err
	}
	fd, err := unix.Openat(dir, a.scratch, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), e.Name)
	defer func() { err = errors.Join(err, file.Close()) }()
	for i, id := range chunks {
		var data []byte
		if id.IsZero() {
			err = file.Truncate(int64(i+1) * chunkSize)
		} else if data, err = a.store.get(id); err == nil {
			_, err = file.WriteAt(data, int64(i)*chunkSize)
		}
		if err != nil {
			return err
		}
	}
	if a.at.sync {
		return file.Sync()
	}
	return nil
}

func (a *applier) finishFolder(c Change, dir int, now Entry) error {
	return setStatus(dir, now.Name, c.New)
}

// setStatus gives a name the owner, mode and time of e.
func setStatus(dir int, name string, e Entry) error {
	h, err := pin(dir, name, e.Kind)
	if err != nil {
		return err
	}
	defer h.close()
	others := h.uid != e.uid || h.gid != e.gid
	if others && unix.Fchownat(h.fd, "", int(e.uid), int(e.gid), unix.AT_EMPTY_PATH) != nil {
		e.Perm &^= unix.S_ISUID | unix.S_ISGID // It stays ours, and must not run as us.
	}
	if (others || h.Perm != e.Perm) && e.Kind != Symlink { // A change of owner can clear bits.
		if err := unix.Chmod(procPath(h.fd), e.Perm); err != nil {
			return err
		}
	}
	if err := setTime(dir, name, e.ModTime); !errors.Is(err, unix.EPERM) { // Only its owner may.
		return err
	}
	return nil
}

func (a *applier) makeDurable() error {
	if !a.at.sync {
		if dir, _, err := a.at.seek(a.scratch); err == nil {
			if err := unix.Syncfs(dir); err != nil {
				return err
			}
		}
	}
	return a.at.retreat(0)
}
