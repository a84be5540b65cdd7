package snapshot

import (
	"context"
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

// readContent sets the content of the file or symlink e. With a batch, it also stores it.
func readContent(ctx context.Context, dir int, e *Entry, into *batch) (err error) {
	if e.Kind == Symlink {
		target := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(dir, e.Name, target)
		if errors.Is(err, unix.EINVAL) {
			return errSwapped
		}
		if err == nil {
			e.Content, e.Size, err = digestBytes(target[:n], into)
		}
		return err
	}
	h, err := open(dir, e.Name, e, unix.S_IRUSR)
	if err != nil {
		return err
	}
	defer h.close()
	if h.Inode != e.Inode || h.Size > MaxFileSize {
		return errSwapped
	}
	*e = h.Entry
	e.Content, e.Size, err = digest(&openFile{ctx: ctx, fd: h.fd, size: h.Size}, h.Size, into)
	return err
}

// An openFile is a source without the cost of an [os.File].
type openFile struct {
	ctx      context.Context
	fd       int
	size     int64
	nextData int64 // where the last hole that was found ends
}

func (f *openFile) ReadAt(p []byte, offset int64) (read int, err error) {
	for read < len(p) && f.ctx.Err() == nil {
		n, err := unix.Pread(f.fd, p[read:], offset+int64(read))
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return read, err
		case n == 0:
			return read, io.EOF
		default:
			read += n
		}
	}
	return read, f.ctx.Err()
}

func (f *openFile) isHole(offset int64) bool {
	if f.nextData <= offset {
		next, err := unix.Seek(f.fd, offset, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			next = f.size
		}
		f.nextData = next // After any other error it is negative, and the chunk is read.
	}
	return f.nextData >= offset+chunkSize
}
