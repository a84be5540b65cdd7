package run

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"porta/internal/snapshot"
)

// work shows the progress of a pass over files that takes long.
type work struct {
	snapshot.Progress
	out io.Writer
}

// show keeps a line up to date on a terminal, and elsewhere adds one now and then, until done is called.
func (w *work) show(what string) (done func()) {
	const patience, onTerminal, inLog = 700 * time.Millisecond, 100 * time.Millisecond, 10 * time.Second
	format, every, erase := "%s\n", inLog, ""
	if file, ok := w.out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		format, every, erase = "\r%s\x1b[K", onTerminal, "\r\x1b[K"
	}
	w.Files.Store(0)
	w.Bytes.Store(0)
	quit, gone := make(chan struct{}), make(chan struct{})
	timer := time.AfterFunc(patience, func() {
		defer close(gone)
		for {
			fmt.Fprintf(w.out, format, fmt.Sprintf("porta: %s: %s files, %s read",
				what, humanize.Comma(w.Files.Load()), humanize.IBytes(uint64(w.Bytes.Load()))))
			select {
			case <-quit:
				fmt.Fprint(w.out, erase)
				return
			case <-time.After(every):
			}
		}
	})
	return func() {
		if close(quit); !timer.Stop() {
			<-gone
		}
	}
}
