package snapshot

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// MaxFileSize is the size of the largest file that a checkpoint keeps.
	MaxFileSize = 1 << 30
	// MaxPathLength is the length of the longest path of a folder that a checkpoint enters.
	MaxPathLength = 16 << 10
)

func workers() int { return min(runtime.GOMAXPROCS(0), 8) }

// A Path is a file's path that survives JSON whatever bytes it holds.
type Path string

// MarshalText implements [encoding.TextMarshaler].
func (p Path) MarshalText() ([]byte, error) { return strconv.AppendQuote(nil, string(p)), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Path) UnmarshalText(text []byte) error {
	s, err := strconv.Unquote(string(text))
	*p = Path(s)
	return err
}

// An Exclusion is a hidden file or folder, of which a checkpoint holds only the
// name. It is known by its path, and also by its inode and last name, so that
// neither replacing it nor renaming a folder above it lets it into the store.
type Exclusion struct {
	Path  Path   `json:"path"`
	Inode uint64 `json:"inode"`
}

// Options says how to take a checkpoint. The zero value reads and keeps everything.
type Options struct {
	// Previous is an earlier checkpoint of the same folder. Files that have not
	// changed since are not read again.
	Previous ID
	// Exclude is what [Exclude] returned while the hidden files were where they belong.
	Exclude []Exclusion
	// Want, if set, is asked before a file is read, from many goroutines.
	// A file that it declines is recorded as [Unwanted].
	Want func(path string) bool
	// Detached, if set, has each file that also has a name outside the folder replaced
	// by a copy once it is recorded, and is told of it. A write would otherwise reach
	// that other name, where no checkpoint does. One that may not be replaced is a [Shared] gap.
	Detached func(path string)
	// Frozen, if set, is asked about each folder that has the same names as in Previous,
	// from many goroutines. One that it accepts is recorded as it was there, with no look inside.
	Frozen func(path string, changed time.Time) bool
	// Progress, if set, is added to as the work goes on.
	Progress *Progress
}

// Progress counts the files seen and the bytes read.
type Progress struct{ Files, Bytes atomic.Int64 }

// A Gap is a file or folder that a checkpoint was meant to keep and could not.
type Gap struct {
	Path string
	Size int64
	Why  Omission
}

// Take records root, an absolute path that is no symlink, and returns the
// checkpoint once it is durable. If nothing changed since opt.Previous it returns
// that, having written nothing. A root that is not there is recorded as absent.
// After an error the store is as it was.
//
// A tree that changes meanwhile is recorded as each file was at some moment of the call.
func (s *Store) Take(ctx context.Context, root string, opt Options) (id ID, gaps []Gap, err error) {
	err = s.write(func(b *batch) (err error) {
		id, gaps, err = walk(ctx, b, root, opt)
		return err
	})
	if err != nil {
		return ID{}, nil, fmt.Errorf("cannot take a checkpoint of %s: %w", root, err)
	}
	s.mergeSmallPacks()
	slices.SortFunc(gaps, func(a, b Gap) int { return strings.Compare(a.Path, b.Path) })
	return id, gaps, nil
}
