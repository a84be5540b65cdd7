package gateway

import "os"

// A stamp tells, in one system call, whether a file is still as it was.
type stamp interface {
	holds() bool
	// release may be called while holds is, which may then report a change.
	release()
}

// pathStamp suits any file, and one that is absent.
type pathStamp struct {
	path string
	then os.FileInfo // Nil if there was none.
}

func newPathStamp(path string) pathStamp {
	then, _ := os.Stat(path)
	return pathStamp{path, then}
}

func (s pathStamp) holds() bool {
	now, _ := os.Stat(s.path)
	if now == nil || s.then == nil {
		return now == s.then
	}
	return os.SameFile(now, s.then) && now.Size() == s.then.Size() && now.ModTime().Equal(s.then.ModTime())
}

func (pathStamp) release() {}
