package mirror

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"porta/internal/durable"
	"porta/internal/gitrepo"
)

// Pointer is a file in git that stands for content in Git LFS.
type Pointer struct {
	OID  string // the content's SHA-256
	Size int64
	// Blob and Path are the pointer's own.
	Blob, Path string
}

// Valid reports whether p could name any content.
func (p Pointer) Valid() bool { return len(p.OID) == 64 && gitrepo.IsID(p.OID) && p.Size > 0 }

// maxPointer is the size from which git-lfs takes no file for a pointer.
const maxPointer = 1024

// Pointers returns the pointers that the commits of r bring, each content once.
func (s *Stage) Pointers(ctx context.Context, r Range) (pointers []Pointer, err error) {
	small := s.git("rev-list", "--stdin", "--objects", "--filter=object:type=blob", "--filter=blob:limit="+strconv.Itoa(maxPointer), "--filter-provided-objects")
	seen := map[string]bool{}
	err = small.lines(r.revisions()).stream(ctx, func(names io.Reader) error {
		return s.git("cat-file", "--buffer", "--batch=%(objectsize) %(objectname) %(rest)").from(names).stream(ctx, func(r io.Reader) error {
			for blobs := bufio.NewReader(r); ; {
				head, err := blobs.ReadString('\n')
				if errors.Is(err, io.EOF) {
					return nil
				} else if err != nil {
					return err
				}
				size, rest, _ := strings.Cut(strings.TrimSuffix(head, "\n"), " ")
				n, err := strconv.Atoi(size)
				if err != nil {
					return err
				}
				text := make([]byte, n+1)
				if _, err := io.ReadFull(blobs, text); err != nil {
					return err
				}
				if p := parsePointer(string(text)); p.Valid() && !seen[p.OID] {
					p.Blob, p.Path, _ = strings.Cut(rest, " ")
					seen[p.OID], pointers = true, append(pointers, p)
				}
			}
		})
	})
	return pointers, err
}

func parsePointer(text string) (p Pointer) {
	if words := strings.Fields(text); len(words) >= 6 && words[0] == "version" {
		if last := words[len(words)-4:]; last[0] == "oid" && last[2] == "size" {
			p.OID = strings.TrimPrefix(last[1], "sha256:")
			p.Size, _ = strconv.ParseInt(last[3], 10, 64) // 0 is not Valid.
		}
	}
	return p
}

// Origin returns the first commit of r that holds p.
func (s *Stage) Origin(ctx context.Context, r Range, p Pointer) (commit string, err error) {
	err = s.log(r, "--format=%H", "--diff-merges=separate", "--root", "--no-patch", "--find-object="+p.Blob).stream(ctx, func(r io.Reader) error {
		_, err := fmt.Fscan(r, &commit)
		return err
	})
	return commit, err
}

// Content returns the path at which the stage keeps p's content.
func (s *Stage) Content(p Pointer) string {
	return filepath.Join(s.dir, "lfs", "objects", p.OID[:2], p.OID[2:4], p.OID)
}

// ErrContent says that bytes are not those that a pointer names.
var ErrContent = errors.New("its content is missing or damaged")

// Keep stages content, if it is what p names.
func (s *Stage) Keep(p Pointer, content io.Reader) error {
	path := s.Content(p)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	sum := sha256.New()
	n, err := io.Copy(io.MultiWriter(f, sum), io.LimitReader(content, p.Size+1))
	if err == nil && (n != p.Size || hex.EncodeToString(sum.Sum(nil)) != p.OID) {
		err = ErrContent
	}
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return durable.SyncDir(filepath.Dir(path))
}

// Download streams LFS content from the remote.
func (m *Mirror) Download(ctx context.Context, p Pointer, w io.Writer) error {
	pointer := []string{"version https://git-lfs.github.com/spec/v1", "oid sha256:" + p.OID, "size " + strconv.FormatInt(p.Size, 10)}
	return m.inScratch(ctx, func(scratch *Mirror) error {
		_, err := scratch.call(ctx, scratch.git("lfs", "smudge").lines(pointer).to(w))
		return err
	})
}

// Upload sends the staged content of pointers to the remote.
func (s *Stage) Upload(ctx context.Context, pointers []Pointer) error {
	const atOnce = 500
	return s.mirror.inScratch(ctx, func(scratch *Mirror) error {
		// Not lfs.storage, which a local remote would inherit and take for its own.
		if err := os.Symlink(filepath.Join(s.dir, "lfs"), filepath.Join(scratch.repo(), "lfs")); err != nil {
			return err
		}
		for batch := range slices.Chunk(pointers, atOnce) {
			args := []string{"lfs", "push", "--object-id", origin}
			for _, p := range batch {
				args = append(args, p.OID)
			}
			if _, err := scratch.call(ctx, scratch.git(args...)); err != nil {
				return err
			}
		}
		return nil
	})
}

// inScratch gives git-lfs the repository that it wants, and throws away what it leaves there.
func (m *Mirror) inScratch(ctx context.Context, work func(*Mirror) error) (err error) {
	scratch := *m
	if scratch.dir, err = m.newFolder("tmp"); err != nil {
		return err
	}
	defer os.RemoveAll(scratch.dir)
	if err := scratch.create(ctx, "sha1"); err != nil {
		return err
	}
	return work(&scratch)
}
