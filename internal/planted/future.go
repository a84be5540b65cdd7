package planted

import (
	"iter"
	"path/filepath"

	"porta/internal/snapshot"
)

// future is the files as they will be after the sweep, by what a scan has decided so far.
type future struct{ scan *scan }

// putBack reports whether path lies beneath a decided one, where all will be as it was before the run.
func (f future) putBack(path string) bool {
	for len(f.scan.outcome) > 0 && f.scan.job.writable(path) {
		path = filepath.Dir(path)
		if _, found := f.scan.outcome[path]; found {
			return true
		}
	}
	return false
}

func (f future) decided(path string) bool {
	_, found := f.scan.outcome[path]
	return found || f.putBack(path)
}

func (f future) stat(path string) node {
	if f.decided(path) {
		return f.read(path)
	}
	return f.scan.now.stat(path)
}

func (f future) read(path string) node {
	if n, found := f.scan.outcome[path]; found {
		return n
	}
	if f.putBack(path) {
		return f.scan.before.read(path)
	}
	return f.scan.now.read(path)
}

func (f future) list(dir string) iter.Seq2[string, snapshot.Kind] {
	if f.decided(dir) {
		return f.scan.before.list(dir)
	}
	return f.scan.now.list(dir)
}
