package snapshot

import (
	"encoding/binary"
	"errors"
	"time"
)

// A Kind is the type of a file.
type Kind uint8

// The kinds. Their numbers are part of the store's format.
const (
	Absent Kind = iota
	File
	Folder
	Symlink
	Pipe
	Socket
	Device
)

func (k Kind) String() string {
	return [...]string{"nothing", "file", "folder", "symlink", "pipe", "socket", "device"}[k]
}

// An Omission is the reason why a checkpoint names a file but cannot bring it back.
type Omission uint8

// The omissions. Their numbers are part of the store's format.
const (
	Kept Omission = iota
	Hidden
	TooLarge
	TooDeep
	Unreadable
	Unwanted
	Shared // only of a Gap
)

func (o Omission) String() string {
	return [...]string{"kept", "hidden", "too large to keep", "too deep to keep", "unreadable", "not kept", "a hard link to a file elsewhere"}[o]
}

// An Entry is one name in a checkpoint. The zero Entry is a name that is absent.
type Entry struct {
	Name    string
	Kind    Kind
	Omitted Omission
	Perm    uint32 // as chmod takes it
	Size    int64
	Content ID // equal for equal bytes; of a folder, its listing
	Inode   uint64
	ModTime time.Time
	Changed time.Time // the inode's change time, which no program can set

	uid, gid uint32
	linked   bool // it has other hard links
	settled  bool // it had been still for so long that any later write must alter Changed
}

// Exists reports whether there is anything at e's name.
func (e Entry) Exists() bool { return e.Kind != Absent }

// HasContent reports whether e is a file or symlink that can be read from the store.
func (e Entry) HasContent() bool {
	return (e.Kind == File || e.Kind == Symlink) && e.Omitted == Kept
}

// Same reports whether two entries are alike in all but their times and, for folders, what they hold.
func (e Entry) Same(o Entry) bool {
	switch {
	case e.Omitted == Hidden || o.Omitted == Hidden:
		return e.Omitted == o.Omitted
	case e.Kind != o.Kind || e.Perm != o.Perm || e.uid != o.uid || e.gid != o.gid:
		return false
	case e.Kind == Folder:
		return true
	case e.Omitted != Kept || o.Omitted != Kept:
		return e.Inode == o.Inode && e.Size == o.Size && e.ModTime.Equal(o.ModTime)
	}
	return e.Size == o.Size && e.Content == o.Content
}

// vouchesFor reports whether the file whose status is now cannot have changed since e was read.
func (e *Entry) vouchesFor(now *Entry) bool {
	return e.settled && e.Omitted == Kept && e.sameStatus(now)
}

func (e *Entry) sameStatus(o *Entry) bool {
	return e.Kind == o.Kind && e.Inode == o.Inode && e.Size == o.Size && e.Changed.Equal(o.Changed) && e.ModTime.Equal(o.ModTime)
}

// listing returns the object that lists what is in e, or the zero ID.
func (e *Entry) listing() ID {
	if e.Kind != Folder {
		return ID{}
	}
	return e.Content
}

const (
	flagLinked = 1 << iota
	flagSettled
)

// A listing is entries sorted by name, each as appendEntry writes it.
func appendEntry(b []byte, e *Entry) []byte {
	var flags byte
	if e.linked {
		flags |= flagLinked
	}
	if e.settled {
		flags |= flagSettled
	}
	b = append(appendString(b, e.Name), byte(e.Kind), byte(e.Omitted), flags)
	b = append(b, e.Content[:]...)
	for _, n := range [...]uint64{
		uint64(e.Perm), uint64(e.uid), uint64(e.gid), uint64(e.Size), e.Inode,
		uint64(e.ModTime.Unix()), uint64(e.ModTime.Nanosecond()), uint64(e.Changed.Unix()), uint64(e.Changed.Nanosecond()),
	} {
		b = binary.AppendUvarint(b, n)
	}
	return b
}

func appendString(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

// A decoder reads what the append functions wrote. After an error it yields zeros.
type decoder struct {
	rest []byte
	err  error
}

var errMalformed = errors.New("a listing is malformed")

func (d *decoder) fail() { d.rest, d.err = nil, errMalformed }

func (d *decoder) number() uint64 {
	n, width := binary.Uvarint(d.rest)
	if width <= 0 {
		d.fail()
		return 0
	}
	d.rest = d.rest[width:]
	return n
}

func (d *decoder) bytes(n uint64) (b []byte) {
	if n > uint64(len(d.rest)) {
		d.fail()
		return nil
	}
	b, d.rest = d.rest[:n], d.rest[n:]
	return b
}

func (d *decoder) string() string { return string(d.bytes(d.number())) }

func (d *decoder) time() time.Time { return time.Unix(int64(d.number()), int64(d.number())) }

func (d *decoder) entry() (e Entry) {
	e.Name = d.string()
	fixed := d.bytes(uint64(3 + len(e.Content)))
	if fixed == nil || Kind(fixed[0]) > Device || Omission(fixed[1]) > Unwanted {
		d.fail()
		return Entry{}
	}
	e.Kind, e.Omitted, e.Content = Kind(fixed[0]), Omission(fixed[1]), ID(fixed[3:])
	e.linked, e.settled = fixed[2]&flagLinked != 0, fixed[2]&flagSettled != 0
	e.Perm, e.uid, e.gid = uint32(d.number()), uint32(d.number()), uint32(d.number())
	e.Size, e.Inode = int64(d.number()), d.number()
	e.ModTime, e.Changed = d.time(), d.time()
	return e
}
