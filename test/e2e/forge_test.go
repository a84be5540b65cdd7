package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"porta/test/model"
	"porta/test/rig"
)

const forgeToken = "ghp_theOwnersRealToken0123456789"

// withForge returns a World whose origin is at url, and pushes to a folder.
func withForge(t *testing.T, preset, url string) (*rig.World, *model.Internet) {
	w, internet := rig.New(t).Repo(), model.NewInternet(t)
	w.Env = append(w.Env, internet.Env...)
	bare := filepath.Join(w.Dir, "origin.git")
	w.Shell(fmt.Sprintf("git init -q --bare %s && git remote add origin %s && git config remote.origin.pushurl %[1]s", bare, url)).OK()
	w.Trust(fmt.Sprintf("[network]\npresets = [%q]\n", preset))
	return w, internet
}

// playGitHub answers what gh asks in everyday work, and counts the mutations.
func playGitHub(t *testing.T, internet *model.Internet) *atomic.Int32 {
	const pull = `{"id":"PR_1","number":7,"title":"Mend the roof","state":"OPEN","url":"https://github.com/acme/app/pull/7","headRefName":"roof","baseRefName":"main",
		"statusCheckRollup":{"nodes":[{"commit":{"statusCheckRollup":{"contexts":{"nodes":[{"name":"build","status":"COMPLETED","conclusion":"SUCCESS"}]}}}}]}}`
	const repository = `{"id":"R_1","name":"app","owner":{"login":"acme"},"hasIssuesEnabled":true,"viewerPermission":"WRITE","defaultBranchRef":{"name":"main"}}`
	replies := map[string]string{
		"RepositoryInfo":          `{"repository":` + repository + `}`,
		"RepositoryNetwork":       `{"viewer":{"login":"owner"},"repo_000":` + repository + `}`,
		"PullRequestList":         `{"repository":{"pullRequests":{"totalCount":1,"nodes":[` + pull + `]}}}`,
		"PullRequestSearch":       `{"search":{"issueCount":1,"nodes":[` + pull + `]}}`,
		"PullRequestByNumber":     `{"repository":{"pullRequest":` + pull + `}}`,
		"PullRequestStatusChecks": `{"node":` + pull + `}`,
		"PullRequestForBranch":    `{"repository":{"pullRequests":{"nodes":[]},"defaultBranchRef":{"name":"main"}}}`,
		"IssueList":               `{"repository":{"hasIssuesEnabled":true,"issues":{"totalCount":1,"nodes":[{"number":3,"title":"It leaks"}]}}}`,
		"IssueByNumber":           `{"repository":{"hasIssuesEnabled":true,"issue":{"id":"I_1","number":3,"title":"It leaks"}}}`,
		"PullRequestCreate":       `{"createPullRequest":{"pullRequest":{"url":"https://github.com/acme/app/pull/8"}}}`,
		"CommentCreate":           `{"addComment":null},"errors":[{"message":"The issue is locked"}]`,
	}
	var mutations atomic.Int32
	internet.Hosts.HandleFunc("POST api.github.com/graphql", func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Query string }
		if json.NewDecoder(r.Body).Decode(&body) != nil || r.Header.Get("Authorization") != "token "+forgeToken {
			t.Errorf("GitHub was sent %q by %q", body.Query, r.Header.Get("Authorization"))
		}
		if strings.Contains(body.Query, "mutation") {
			mutations.Add(1)
		}
		w.Header().Set("Content-Type", "application/json")
		for name, data := range replies {
			if strings.Contains(body.Query, " "+name) {
				fmt.Fprintf(w, `{"data":%s}`, data)
				return
			}
		}
		fmt.Fprint(w, `{"data":{}}`)
	})
	internet.Hosts.HandleFunc("GET api.github.com/repos/", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"served":%q,"temp_clone_token":"a-clone-token"}`, r.URL.Path)
	})
	return &mutations
}

func TestGhReadsThisRepositoryAndNoOther(t *testing.T) {
	t.Parallel()
	rig.Need(t, "gh")
	w, internet := withForge(t, "github", "git@github.com:acme/app.git")
	playGitHub(t, internet)
	w.Write(filepath.Join(w.Home, ".config/gh/hosts.yml"), "github.com:\n  user: owner\n  oauth_token: "+forgeToken+"\n")

	w.Run(`set -e; env; gh auth token
		gh pr list; gh pr list --author owner; gh pr view 7; gh pr view 7 --comments; gh pr checks 7; gh pr status
		gh issue list; gh issue view 3; gh repo view --json name,owner,parent,description
		gh api repos/acme/app; gh api repos/acme/app`).
		OK().Says("Mend the roof", "It leaks", "build", `"served":"/repos/acme/app"`).Omits(forgeToken, "a-clone-token")
	if inbox := w.Inbox(); len(inbox) > 0 {
		t.Fatalf("reading asked: %+v", inbox)
	}

	const beyond = `gh api repos/acme/private/contents/x; gh api repos/acme/app/hooks; gh pr list -R acme/private`
	before := len(internet.Visits())
	w.Run(beyond).Fails().Says("has no rule for it", "queued, not done").Omits("served", "Mend the roof")
	if visits := internet.Visits(); len(visits) != before || !strings.Contains(w.Waiting().Text, "beyond this repository") {
		t.Errorf("GitHub was sent %v", visits[before:])
	}
	w.Shell(beyond).OK().Says("/repos/acme/private/contents/x", "/repos/acme/app/hooks", "Mend the roof")
}

func TestAPullRequestWaitsForItsPush(t *testing.T) {
	t.Parallel()
	rig.Need(t, "gh")
	w, internet := withForge(t, "github", "https://github.com/acme/app")
	mutations := playGitHub(t, internet)
	w.Env = append(w.Env, "GH_TOKEN="+forgeToken)

	w.Run("git switch -qc roof && git commit -q --allow-empty -m Roof && git push -u origin HEAD").Fails().Says("queued")
	push := w.Waiting()
	w.Run("gh pr create --head roof --title 'Mend the roof' --body 'With slates'").Fails().Says("queued, not done")
	inbox := w.Inbox()
	pull := inbox[slices.IndexFunc(inbox, func(r rig.Request) bool { return r.ID != push.ID })]
	w.Porta("show", pull.ID).Says("Open a pull request on github.com.\n", "body.variables.input.title", "With slates")
	w.Approve(pull.ID).Fails().Says("waits for request " + push.ID)
	if mutations.Load() != 0 {
		t.Fatal("the pull request was opened before its push")
	}
	w.Approve(push.ID).OK()
	w.Approve(pull.ID).OK().Says("acme/app/pull/8")

	w.Run("gh issue comment 3 --body Mended").Fails().Says("queued, not done")
	comment := w.Waiting()
	w.Approve(comment.ID).Exits(1).Says("The issue is locked")
	if state := w.Show(comment.ID).State; state != "failed" || mutations.Load() != 2 {
		t.Errorf("the comment is %s, after %d mutations", state, mutations.Load())
	}
}

func TestGitLabReadsAndAsks(t *testing.T) {
	t.Parallel()
	w, internet := withForge(t, "gitlab", "ssh://git@gitlab.com/acme/tools/app.git")
	internet.Hosts.HandleFunc("gitlab.com/", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"served":"%s %s","signed":%t,"runners_token":"a-runners-token"}`, r.Method, r.URL.EscapedPath(), r.Header.Get("Private-Token") == forgeToken)
	})
	w.Env = append(w.Env, "GITLAB_TOKEN="+forgeToken)
	const project = `curl -sS -H "PRIVATE-TOKEN: $GITLAB_TOKEN" https://gitlab.com/api/v4/projects/acme%2Ftools%2Fapp`

	w.Shell(project+"/variables").Says(`/variables","signed":true`, "a-runners-token")
	w.Run(project + "/variables; " + project + "-private/issues; " + project + "/pipelines/1/variables").Omits("served").Says("has no rule for it")
	w.Run(project).Says(`"signed":true`).Omits("a-runners-token")
	w.Run(project + "/merge_requests").Says(`acme%2Ftools%2Fapp/merge_requests","signed":true`)

	w.Run(project + "/merge_requests -d 'source_branch=roof&title=Roof&description=Slates%0A/merge'").Says("queued, not done")
	id := w.Waiting().ID
	w.Porta("show", id).Says("Open a merge request in gitlab.com/acme/tools/app.\n", "GitLab runs such lines as commands")
	w.Approve(id).OK().Says(`POST /api/v4/projects/acme%2Ftools%2Fapp/merge_requests","signed":true`)
}
