// Package mirror talks to a pinned remote with the owner's credentials, through
// a bare repository of porta's own. The host's git runs only there, and what a
// run sends never goes further than a Stage in it without an approval.
//
// In a workspace's state folder:
//
//	remotes/URL-DIGEST/repo.git   what has been fetched, each tip kept by a ref named after it
//	remotes/URL-DIGEST/staged/ID  one push: its objects, LFS content and claims
package mirror

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"porta/internal/gitrepo"
	"porta/internal/outside"
)

// How long a remote may take to list its refs, and to send or receive objects.
const (
	listTime     = 2 * time.Minute
	transferTime = 2 * time.Hour
)

// Mirror is one URL of one remote. No error or text from it holds a credential.
type Mirror struct {
	// URL is the remote's address, fit to show.
	URL string
	// Progress, if set, is told how a long download is going.
	Progress func(string)

	reach  outside.Reach
	dir    string
	real   string
	config gitrepo.Config
}

// Open prepares to talk to url, one of remote's, as the owner's own git would. It runs nothing yet.
func Open(stateDir string, reach outside.Reach, pins gitrepo.Pins, remote gitrepo.Remote, url gitrepo.URL) (*Mirror, error) {
	public := gitrepo.Public(url.Real)
	config, err := connection(reach, pins, remote, url)
	sum := sha256.Sum256([]byte(public))
	dir := filepath.Join(mirrors(stateDir), hex.EncodeToString(sum[:16]))
	return &Mirror{URL: public, reach: reach, dir: dir, real: url.Real, config: config}, err
}

// Folders returns where a local remote may keep its hooks and configuration. Any other has none here.
func Folders(url gitrepo.URL) []string {
	path, local := localPath(url.Real)
	if !local {
		return nil
	}
	folders := []string{path, path + ".git", filepath.Join(path, ".git")}
	if repo, _ := gitrepo.At(path); repo.Verified() {
		folders = append(folders, repo.CommonDir)
	}
	return folders
}

func (m *Mirror) repo() string { return filepath.Join(m.dir, "repo.git") }

// Ref is one of the remote's refs, or its HEAD.
type Ref struct {
	Name, ID string
	Peeled   string // what a tag leads to
	Target   string // the ref that a symbolic one names
}

// Refs is all that a remote has at one moment.
type Refs []Ref

// ID returns what the named ref holds, or "".
func (refs Refs) ID(name string) string {
	if i := slices.IndexFunc(refs, func(ref Ref) bool { return ref.Name == name }); i >= 0 {
		return refs[i].ID
	}
	return ""
}

// Tips returns what the branches and tags hold, but for the one named.
func (refs Refs) Tips(except string) []string {
	var ids []string
	for _, ref := range refs {
		if ref.Name != except && (strings.HasPrefix(ref.Name, "refs/heads/") || strings.HasPrefix(ref.Name, "refs/tags/")) {
			ids = append(ids, ref.ID)
		}
	}
	return ids
}

// List asks the remote for its refs.
func (m *Mirror) List(ctx context.Context) (Refs, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, listTime, fmt.Errorf("no answer in %v", listTime))
	defer cancel()
	var out strings.Builder
	if _, err := m.call(ctx, m.git("ls-remote", "--symref", origin).to(&out)); err != nil {
		return nil, err
	}
	var refs Refs
	var target string
	for line := range strings.Lines(out.String()) {
		id, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		switch {
		case strings.HasPrefix(id, "ref: "):
			target = strings.TrimPrefix(id, "ref: ")
		case strings.HasSuffix(name, "^{}") && len(refs) > 0:
			refs[len(refs)-1].Peeled = id
		default:
			refs, target = append(refs, Ref{Name: name, ID: id, Target: target}), ""
		}
	}
	return refs, nil
}

// Format returns git's name for the hash that made id.
func Format(id string) string {
	if len(id) == 64 {
		return "sha256"
	}
	return "sha1"
}

// Fetch makes sure that the mirror holds the given objects of the remote's, and all behind them.
func (m *Mirror) Fetch(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	if err := m.create(ctx, Format(ids[0])); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(m.dir, "lock"))
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()

	held, err := m.git("for-each-ref", "--format=%(objectname)").output(ctx)
	if err != nil {
		return err
	}
	known := map[string]bool{}
	for id := range strings.FieldsSeq(held) {
		known[id] = true
	}
	var specs []string
	for _, id := range ids {
		if !known[id] {
			known[id], specs = true, append(specs, id+":refs/tips/"+id)
		}
	}
	if len(specs) == 0 {
		return nil
	}
	if err := m.clearDebris(); err != nil {
		return err
	}
	_, err = m.call(ctx, m.git("fetch", "--stdin", "--quiet", "--progress", "--no-tags", "--update-shallow", "--no-write-fetch-head", origin).lines(specs))
	return err
}

// create makes the repository unless it is there, and marks it as in use.
func (m *Mirror) create(ctx context.Context, format string) error {
	if err := os.Chtimes(m.repo(), time.Time{}, time.Now()); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	fresh, err := m.newFolder("tmp")
	if err != nil {
		return err
	}
	defer os.RemoveAll(fresh)
	if err := m.git("init", "--bare", "--template=", "--object-format="+format).with("GIT_DIR=" + fresh).run(ctx); err != nil {
		return err
	}
	if err := os.Rename(fresh, m.repo()); !errors.Is(err, os.ErrExist) { // Another task was first.
		return err
	}
	return nil
}

// UploadPack answers one fetch command of git's protocol version 2 from what the mirror holds.
func (m *Mirror) UploadPack(ctx context.Context, command io.Reader, answer io.Writer) error {
	return m.git("upload-pack", "--stateless-rpc", m.repo()).with("GIT_PROTOCOL=version=2").from(command).to(answer).run(ctx)
}
