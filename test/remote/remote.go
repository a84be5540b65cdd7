// Package remote serves a real git repository to a test's workspace: by
// git-http-backend behind TLS, by sshd, or as a local path.
package remote

import (
	"path/filepath"
	"testing"

	"porta/test/rig"
)

// Remote is a bare repository outside the workspace.
type Remote struct {
	Dir, URL string
	// Secret is a piece of the credential that the remote wants, if it wants one.
	Secret string
	// Revoke makes it refuse that credential.
	Revoke func()

	w *rig.World
}

// Each runs a test with a workspace whose origin is a remote of each kind.
func Each(t *testing.T, test func(*rig.World, *Remote)) {
	for name, serve := range map[string]func(*rig.World) *Remote{
		"https": func(w *rig.World) *Remote { return HTTPS(w).WithHelper() },
		"ssh":   SSH,
		"path":  Local,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t)
			test(w, serve(w).AsOrigin())
		})
	}
}

// Local returns an empty remote that is reached by its path.
func Local(w *rig.World) *Remote {
	dir := filepath.Join(w.Dir, "served", "project.git")
	w.Exec("git", "init", "-q", "--bare", dir).OK()
	return &Remote{Dir: dir, URL: dir, w: w}
}

// AsOrigin makes the workspace a repository whose first commit has been pushed to r.
func (r *Remote) AsOrigin() *Remote {
	r.w.Helper()
	r.w.Shell("git init -q && echo first > README && git add -A && git commit -qm 'First commit' && " +
		"git remote add origin '" + r.URL + "' && git push -qu origin main").OK()
	return r
}

// Ref returns what a ref of the remote holds, or "".
func (r *Remote) Ref(name string) string {
	return r.w.Exec("git", "-C", r.Dir, "rev-parse", "-q", "--verify", name).Line()
}

// Elsewhere runs a script in someone else's fresh clone, and returns its HEAD afterwards.
func (r *Remote) Elsewhere(script string) string {
	r.w.Helper()
	return r.w.Shell(`cd "$(mktemp -d)" && git clone -q '` + r.Dir + `' . && { ` + script + `; } >&2 && git rev-parse HEAD`).OK().Line()
}

// Hook gives the remote a hook.
func (r *Remote) Hook(name, script string) {
	r.w.Write(filepath.Join(r.Dir, "hooks", name), "#!/bin/sh\n"+script+"\n")
}
