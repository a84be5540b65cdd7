package push

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode"
	"unicode/utf8"
)

// maxUnprintable is how many such bytes a binary file's difference shows.
const maxUnprintable = 1024

// abridger passes on the output of ReadPatches, less the bulk of binary files.
// A file counts as one from its first NUL, and loses nothing until it has shown
// maxUnprintable bytes that are not text. Even then its lines of text stay.
type abridger struct {
	patches *bufio.Reader
	out     bytes.Buffer
	err     error

	binary      bool
	unprintable int   // bytes, in this file
	midLine     bool  // the last piece did not end its line
	skipping    bool  // the rest of this line is left out
	left        int64 // bytes left out of this file
	files       int   // that have lost anything
}

func newAbridger(patches io.Reader) *abridger {
	return &abridger{patches: bufio.NewReaderSize(patches, 64<<10)}
}

func (a *abridger) Read(p []byte) (int, error) {
	for a.out.Len() < len(p) && a.err == nil {
		piece, err := a.patches.ReadSlice('\n')
		a.take(piece)
		if a.midLine = errors.Is(err, bufio.ErrBufferFull); !a.midLine {
			a.skipping, a.err = false, err
		}
	}
	if a.out.Len() == 0 {
		return 0, a.err
	}
	return a.out.Read(p)
}

// take gets a line, a piece of a long one, or nothing at the end.
func (a *abridger) take(piece []byte) {
	if len(piece) == 0 || !a.midLine && bytes.IndexByte([]byte(`+- \@`), piece[0]) < 0 {
		a.endFile()
	}
	if a.binary = a.binary || bytes.IndexByte(piece, 0) >= 0; a.binary && !a.skipping {
		n := unprintable(piece)
		a.unprintable += n
		if a.skipping = n > 0 && a.unprintable > maxUnprintable; a.skipping && a.midLine {
			a.out.WriteByte('\n')
		}
	}
	if a.skipping {
		a.left += int64(len(piece))
	} else {
		a.out.Write(piece)
	}
}

func (a *abridger) endFile() {
	if a.left > 0 {
		a.files++
		fmt.Fprintf(&a.out, "[this file is not text: %d bytes of its difference are not shown]\n", a.left)
	}
	a.binary, a.unprintable, a.left = false, 0, 0
}

func unprintable(text []byte) (n int) {
	for _, r := range string(text) {
		if r == utf8.RuneError || unicode.IsControl(r) && !unicode.IsSpace(r) {
			n++
		}
	}
	return n
}
