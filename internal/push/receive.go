package push

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"porta/internal/gitrepo"
	"porta/internal/gitwire"
	"porta/internal/hint"
	"porta/internal/mirror"
	"porta/internal/request"
)

// receiver turns one "git push" into requests.
type receiver struct {
	*Server
	conn   *gitwire.Conn
	remote gitrepo.Remote
	mirror *mirror.Mirror

	refs    mirror.Refs // the remote's, as porta saw them
	stage   *mirror.Stage
	claimed bool  // a request rests on the stage
	left    int64 // bytes that may yet be staged
}

func (r *receiver) receive(ctx context.Context) (err error) {
	if r.refs, err = r.mirror.List(ctx); err != nil {
		return err
	}
	if err := r.conn.SendStream(r.list); err != nil {
		return err
	}
	asked, err := gitwire.Receive[gitwire.Updates](r.conn)
	if err != nil {
		return err // Most often git had nothing to push, and has gone.
	}

	r.staging.Lock()
	defer r.staging.Unlock()
	if err := r.take(ctx, asked.Refs); err != nil {
		return r.refuse(ctx, "push", err)
	}
	defer func() {
		if !r.claimed {
			_ = r.stage.Remove() // Else the next sweep does.
		}
	}()
	var reply gitwire.Reply
	for _, ask := range asked.Refs {
		outcome := gitwire.Outcome{Ref: ask.Ref}
		if outcome.Request, err = r.submit(ctx, ask, asked.LFS); err != nil {
			outcome.Behind = errors.Is(err, errBehind)
			outcome.Refusal = strings.TrimSuffix(err.Error()+"; "+hint.Of(err), "; ")
		}
		reply.Outcomes = append(reply.Outcomes, outcome)
	}
	return gitwire.Send(r.conn, reply)
}

func (r *receiver) list(w io.Writer) error {
	out := bufio.NewWriter(w)
	for _, ref := range r.refs {
		if strings.HasPrefix(ref.Name, "refs/") {
			fmt.Fprintln(out, ref.ID, ref.Name)
		}
	}
	return out.Flush()
}

// take stages the pack, once the mirror holds all that it may build on or replace.
func (r *receiver) take(ctx context.Context, asks []gitwire.Update) (err error) {
	if len(asks) == 0 || len(asks) > r.Limits.Refs {
		return hint.With(fmt.Errorf("one push can update from 1 to %d refs, not %d", r.Limits.Refs, len(asks)), "push fewer at a time")
	}
	if r.left, err = r.room(ctx); err != nil {
		return err
	}
	needed := r.refs.Tips("")
	for _, ask := range asks {
		if old := r.refs.ID(ask.Ref); old != "" {
			needed = append(needed, old)
		}
	}
	if err := r.mirror.Fetch(ctx, needed); err != nil {
		return err
	}
	pack := r.conn.Stream()
	format := mirror.Format(cmp.Or(asks[0].New, r.refs.ID(asks[0].Ref)))
	if r.stage, err = r.mirror.Receive(ctx, format, pack, min(r.Limits.Pack, r.left)); err != nil {
		return err
	}
	r.left -= r.stage.Size()
	return nil
}

var errBehind = errors.New("the remote has commits that this push lacks")

// submit returns the id of the request that ask has become.
func (r *receiver) submit(ctx context.Context, ask gitwire.Update, lfs bool) (string, error) {
	u, err := r.examine(ctx, ask)
	if err == nil && u.Forced && !ask.Force {
		return "", errBehind
	}
	if err == nil && lfs && u.Added.Count > 0 {
		u.LFS, err = r.takeLFS(ctx, u.Added)
	}
	if err != nil {
		return "", r.refuse(ctx, "push", err)
	}
	args, err := json.Marshal(u)
	if err != nil {
		return "", err
	}
	if _, again := r.mirror.Claimed(claim(args)); !again {
		r.claimed = true
		if err := r.stage.Claim(claim(args)); err != nil {
			return "", err
		}
	}
	made, err := r.Door.Submit(ctx, r.Tool, request.Call{Tool: ToolName, Caller: r.Caller, Run: r.Run, Args: args, Key: key(u.URL, u.Ref)})
	if err != nil {
		return "", err
	}
	return made.ID, nil
}

// examine works out what ask would do to the remote.
func (r *receiver) examine(ctx context.Context, ask gitwire.Update) (u update, err error) {
	u = update{Repository: r.remote.GitDir, Remote: r.remote.Name, URL: r.mirror.URL, Ref: ask.Ref, Old: r.refs.ID(ask.Ref), New: ask.New}
	if err := r.stage.CheckRef(ctx, u.Ref); err != nil {
		return u, err
	}
	switch {
	case u.New == u.Old:
		return u, errors.New("that would change nothing on the remote")
	case u.New == "":
		u.Dropped, err = r.stage.Range(ctx, []string{u.Old}, r.refs.Tips(u.Ref))
		return u, err
	case !gitrepo.IsID(u.New):
		return u, errors.New("that is not the id of an object")
	}
	if u.Tags, err = r.stage.Tags(ctx, u.New); err != nil {
		return u, err
	}
	if u.Old == "" {
		if ask.Branch != "" && strings.HasPrefix(u.Ref, "refs/heads/") && r.stage.CheckRef(ctx, "refs/heads/"+ask.Branch) == nil {
			u.Branch = ask.Branch
		}
		u.Added, err = r.stage.Range(ctx, []string{u.New}, r.refs.Tips(""))
		return u, err
	}
	// All that the ref gains is shown, even what the remote has on another.
	if u.Added, err = r.stage.Range(ctx, []string{u.New}, []string{u.Old}); err != nil {
		return u, err
	}
	u.Dropped, err = r.stage.Range(ctx, []string{u.Old}, []string{u.New})
	grows := slices.ContainsFunc([]string{"refs/heads/", "refs/notes/"}, func(prefix string) bool { return strings.HasPrefix(u.Ref, prefix) })
	u.Forced = u.Dropped.Count > 0 || !grows
	return u, err
}

// takeLFS freezes the content of every LFS file that the commits bring, and counts them.
func (r *receiver) takeLFS(ctx context.Context, added mirror.Range) (int, error) {
	pointers, err := r.stage.Pointers(ctx, added)
	if err != nil {
		return 0, err
	}
	for _, p := range pointers {
		if _, err := os.Stat(r.stage.Content(p)); err == nil {
			continue
		}
		if p.Size > r.left {
			return 0, r.full()
		}
		if err := r.freeze(ctx, p); err != nil {
			return 0, fmt.Errorf("the LFS file %s cannot be pushed: %w", p.Path, err)
		}
		r.left -= p.Size
	}
	return len(pointers), nil
}

// freeze gets content from the helper, so that nothing outside the walls opens a
// file of the agent's. What the workspace never downloaded comes from the remote.
func (r *receiver) freeze(ctx context.Context, p mirror.Pointer) error {
	if err := gitwire.Send(r.conn, gitwire.Reply{Want: p.OID}); err != nil {
		return err
	}
	content := r.conn.Stream()
	err := r.stage.Keep(p, content)
	if _, lost := io.Copy(io.Discard, content); lost != nil || !errors.Is(err, mirror.ErrContent) {
		return cmp.Or(lost, err)
	}
	theirs, w := io.Pipe()
	defer theirs.Close()
	go func() { w.CloseWithError(r.mirror.Download(ctx, p, w)) }()
	if r.stage.Keep(p, theirs) != nil {
		return hint.With(mirror.ErrContent, "restore the file, and `git add` it again")
	}
	return nil
}
