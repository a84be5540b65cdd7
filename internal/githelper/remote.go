package githelper

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"porta/internal/gitwire"
	"porta/internal/hint"
)

// remote is git's side of a remote, as gitremote-helpers(7) describes it.
type remote struct {
	name, url, gitDir string
	in                *bufio.Reader

	quiet, dryRun, tellFormat bool
	leased                    []string // refs pushed with --force-with-lease
}

func remoteHelper(args []string) error {
	if len(args) != 2 {
		return errors.New("this remote has no URL")
	}
	r := &remote{name: args[0], url: args[1], in: bufio.NewReader(os.Stdin)}
	var err error
	if r.gitDir, err = filepath.Abs(os.Getenv("GIT_DIR")); err != nil {
		return err
	}
	if isPath := !strings.Contains(r.url[:strings.IndexByte(r.url+"/", '/')], ":"); isPath {
		if r.url, err = filepath.Abs(r.url); err != nil {
			return err
		}
	}
	switch r.command() {
	case "":
		return nil
	case "connect git-upload-pack":
		return r.fetch()
	case "list for-push":
		return r.push()
	default:
		return fmt.Errorf("inside a run, git can only fetch from and push to %s", r.name)
	}
}

// command answers git's questions until it has work to give. It returns "" at the end of a batch or of the input.
func (r *remote) command() string {
	for {
		line, _ := r.in.ReadString('\n')
		switch line = strings.TrimSuffix(line, "\n"); {
		case line == "capabilities":
			fmt.Print("option\nconnect\npush\nobject-format\n\n")
		case strings.HasPrefix(line, "option "):
			fmt.Println(r.option(strings.TrimPrefix(line, "option ")))
		case line == "connect git-receive-pack":
			fmt.Println("fallback")
		default:
			return line
		}
	}
}

func (r *remote) option(option string) string {
	switch name, value, _ := strings.Cut(option, " "); name {
	case "progress":
		r.quiet = value == "false"
	case "dry-run":
		r.dryRun = value == "true"
	case "object-format":
		r.tellFormat = true
	case "cas": // git has checked the lease against the refs listed, and approval holds the remote to the same.
		unquoted, _ := strconv.Unquote(value) // git quotes only an odd name.
		ref, _, _ := strings.Cut(cmp.Or(unquoted, value), ":")
		r.leased = append(r.leased, ref)
	case "force-if-includes": // git has checked this too.
	case "atomic", "push-option", "pushcert": // git sends these only when asked to, and then gives up.
		fmt.Fprintln(os.Stderr, explain(hint.With(errors.New("each ref is approved and pushed by itself, with no options"),
			"push again without --%s", strings.Replace(name, "pushcert", "signed", 1))))
		return "unsupported"
	default:
		return "unsupported"
	}
	return "ok"
}

func (r *remote) open(service gitwire.Service) (*gitwire.Conn, error) {
	conn, err := open(service, r.gitDir, r.name, r.url)
	if err == nil && r.quiet {
		conn.Notes = io.Discard
	}
	return conn, err
}

func (r *remote) fetch() error {
	conn, err := r.open(gitwire.Fetch)
	if err != nil {
		return err
	}
	defer conn.Close()
	fmt.Println()
	go func() {
		// If this fails, so does the stream that comes back, and it has the reason.
		_ = conn.SendStream(func(w io.Writer) error { return copyAll(w, r.in) })
	}()
	return copyAll(os.Stdout, conn.Stream())
}

func copyAll(w io.Writer, r io.Reader) error {
	_, err := io.Copy(w, r)
	return err
}
