package githelper

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"porta/internal/gitwire"
	"porta/internal/render"
)

// push lists the remote's refs, lets git choose what to update, and hands that to the supervisor.
func (r *remote) push() error {
	conn, err := r.open(gitwire.Push)
	if err != nil {
		return err
	}
	defer conn.Close()
	theirs, err := r.list(conn)
	if err != nil {
		return err
	}
	specs := r.batch()
	if len(specs) == 0 {
		return nil
	}
	updates, err := r.resolve(specs)
	if err != nil {
		return err
	}
	var outcomes []gitwire.Outcome
	if r.dryRun {
		for _, update := range updates {
			fmt.Println("ok", update.Ref)
		}
	} else if outcomes, err = send(conn, updates, theirs); err != nil {
		return conn.Failure(err)
	}
	report(outcomes)
	r.command() // git says goodbye, and minds if nobody hears it.
	return nil
}

// list passes the remote's refs to git, and returns the ids of its branches and tags, a line each.
func (r *remote) list(conn *gitwire.Conn) (string, error) {
	var ids strings.Builder
	out, lines := bufio.NewWriter(os.Stdout), bufio.NewScanner(conn.Stream())
	for lines.Scan() {
		id, name, _ := strings.Cut(lines.Text(), " ")
		if r.tellFormat && len(id) == 64 {
			fmt.Fprintln(out, ":object-format sha256")
		}
		r.tellFormat = false
		fmt.Fprintln(out, id, name)
		if strings.HasPrefix(name, "refs/heads/") || strings.HasPrefix(name, "refs/tags/") {
			fmt.Fprintln(&ids, id)
		}
	}
	if err := lines.Err(); err != nil {
		return "", err
	}
	fmt.Fprintln(out)
	return ids.String(), out.Flush()
}

// batch reads the refspecs that git wants pushed.
func (r *remote) batch() (specs []string) {
	for line := r.command(); line != ""; line = r.command() {
		specs = append(specs, strings.TrimPrefix(line, "push "))
	}
	return specs
}

func (r *remote) resolve(specs []string) ([]gitwire.Update, error) {
	var updates []gitwire.Update
	for _, spec := range specs {
		spec, forced := strings.CutPrefix(spec, "+")
		colon := strings.LastIndexByte(spec, ':')
		source, update := spec[:colon], gitwire.Update{Ref: spec[colon+1:]}
		update.Force = forced || slices.Contains(r.leased, update.Ref)
		if source != "" {
			found, err := output(git("", "rev-parse", source, "--symbolic-full-name", source))
			if err != nil {
				return nil, err
			}
			id, name, _ := strings.Cut(found, "\n")
			update.New = id
			if branch, ok := strings.CutPrefix(name, "refs/heads/"); ok {
				update.Branch = branch
			}
		}
		updates = append(updates, update)
	}
	return updates, nil
}

func send(conn *gitwire.Conn, updates []gitwire.Update, theirs string) ([]gitwire.Outcome, error) {
	store, err := lfsStore()
	if err != nil {
		return nil, err
	}
	_, noLFS := os.Stat(store)
	if err := gitwire.Send(conn, gitwire.Updates{Refs: updates, LFS: noLFS == nil}); err != nil {
		return nil, err
	}
	if err := conn.SendStream(func(w io.Writer) error { return pack(w, updates, theirs) }); err != nil {
		return nil, err
	}
	for {
		reply, err := gitwire.Receive[gitwire.Reply](conn)
		if err != nil || reply.Want == "" {
			return reply.Outcomes, err
		}
		if err := conn.SendStream(func(w io.Writer) error { return lfsContent(w, store, reply.Want) }); err != nil {
			return nil, err
		}
	}
}

// pack writes the objects that the updates need and the remote lacks.
func pack(w io.Writer, updates []gitwire.Update, theirs string) error {
	var revisions strings.Builder
	for _, update := range updates {
		if update.New != "" {
			fmt.Fprintln(&revisions, update.New)
		}
	}
	known, err := output(git(theirs, "cat-file", "--batch-check=%(objectname)"))
	if err != nil {
		return err
	}
	for id := range strings.SplitSeq(known, "\n") {
		if id != "" && !strings.HasSuffix(id, " missing") {
			fmt.Fprintln(&revisions, "^"+id)
		}
	}
	cmd := git(revisions.String(), "pack-objects", "--revs", "--thin", "--delta-base-offset", "--stdout", "--quiet")
	objects, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	if err := copyAll(w, objects); err != nil {
		return err // The packer ends with this program.
	}
	return cmd.Wait()
}

// lfsStore returns the folder in which git-lfs keeps this repository's content.
func lfsStore() (string, error) {
	storage, err := output(git("", "config", "--default=lfs", "lfs.storage"))
	if err != nil || filepath.IsAbs(storage) {
		return storage, err
	}
	common, err := output(git("", "rev-parse", "--path-format=absolute", "--git-common-dir"))
	return filepath.Join(common, storage), err
}

func lfsContent(w io.Writer, store, oid string) error {
	f, err := os.Open(filepath.Join(store, "objects", oid[:2], oid[2:4], oid))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer f.Close()
	return copyAll(w, f)
}

// report gives git an error for every ref, since none has been pushed.
func report(outcomes []gitwire.Outcome) {
	queued := false
	for _, outcome := range outcomes {
		switch {
		case outcome.Behind:
			fmt.Println("error", outcome.Ref, "fetch first") // git knows these words, and gives its usual advice.
		case outcome.Request == "":
			fmt.Println("error", outcome.Ref, "porta refused: "+render.Line(outcome.Refusal))
		default:
			queued = true
			fmt.Println("error", outcome.Ref, "queued, not pushed: request", outcome.Request)
		}
	}
	if queued {
		fmt.Fprintln(os.Stderr, "porta: queued, not pushed: each ref waits for the owner's approval")
		fmt.Fprintln(os.Stderr, "hint: carry on, there is no need to push again; `porta wait ID` blocks until a request ends")
	}
	fmt.Println()
}
