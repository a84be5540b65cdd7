package forge

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"porta/internal/egress"
	"porta/internal/gitrepo"
	"porta/internal/push"
	"porta/internal/route"
)

const githubHost = "github.com"

type github struct{ projects }

// GitHub returns the preset for the workspace's remotes on github.com, on a
// host whose name starts with "github." or on the owner's GH_HOST. With no such remote it is empty.
func GitHub(pins gitrepo.Pins, owner Owner) Preset {
	g := github{find(pins, githubHost, func(host string) bool {
		return strings.HasPrefix(host, "github.") || host == strings.ToLower(owner.Getenv("GH_HOST"))
	})}
	if len(g.projects) == 0 {
		return Preset{}
	}
	server := g.projects[0].server
	restURL, graphURL, variables := "https://api.github.com", "https://api.github.com", []string{"GH_TOKEN", "GITHUB_TOKEN"}
	if server.Host != githubHost {
		restURL, graphURL = server.String()+"/api/v3", server.String()+"/api"
		variables = []string{"GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"}
	}
	api := egress.API{
		Name: "github", URL: restURL, Private: true, Header: "Authorization", Env: variables[:1],
		// Asked about another host, some versions of gh answer with github.com's token.
		Credential: owner.token(variables, []string{"gh", "auth", "token", "--hostname", server.Host}, "GH_TOKEN", "GITHUB_TOKEN"),
	}
	repos := func(p project) string { return "/repos/" + p.path }

	summary, rest, graph := api, api, api
	summary.Allow, summary.Withheld = g.rules(repos, "GET {}"), []string{"temp_clone_token"}
	// Hooks, keys, variables and alerts are left out: they hold secrets.
	rest.Allow = slices.Concat(route.MustRules("GET /", "GET /user", "GET /meta", "GET /rate_limit"), g.rules(repos, readRules(
		"actions/artifacts", "actions/jobs", "actions/runs", "actions/workflows", "assignees", "branches", "check-runs", "check-suites",
		"comments", "commits", "compare", "contents", "contributors", "git", "issues", "labels", "languages", "license",
		"milestones", "pulls", "readme", "releases", "statuses", "tags", "tarball", "topics", "zipball")...))
	rest.Ask = g.rules(repos,
		"POST {}/pulls", "PATCH {}/pulls/*", "POST {}/pulls/*/requested_reviewers", "POST {}/pulls/*/reviews", "POST {}/pulls/*/comments/**",
		"POST {}/issues", "PATCH {}/issues/*", "POST {}/issues/*/comments", "PATCH {}/issues/comments/*", "POST {}/issues/*/labels",
		"POST {}/commits/*/comments")
	rest.Describe = g.describeREST
	graph.URL, graph.Ask = graphURL, route.MustRules("POST /graphql")
	graph.Screen, graph.Describe, graph.Check = g.screen, g.describeGraphQL, checkGraphQL

	return Preset{
		APIs: []egress.API{summary, rest, graph},
		Env:  map[string]string{"GH_HOST": server.Host, "GH_NO_UPDATE_NOTIFIER": "1"},
	}
}

// pushOf returns the key of the push of a pull request's head, which is "branch" or "owner:branch".
func (g github) pushOf(head string) string {
	owner, branch, named := strings.Cut(head, ":")
	if !named {
		branch = head
	}
	i := slices.IndexFunc(g.projects, func(p project) bool {
		return named && strings.HasPrefix(strings.ToLower(p.path), strings.ToLower(owner)+"/")
	})
	return push.BranchKey(g.projects[max(i, 0)].remote, branch)
}

func (g github) describeREST(r *egress.Request) (egress.Description, error) {
	path := "/" + strings.Join(r.Path.Segments(), "/")
	for _, p := range g.projects {
		_, rest, found := strings.Cut(path, "/repos/"+p.path+"/")
		if !found || r.Method != http.MethodPost {
			continue
		}
		where := p.server.Host + "/" + p.path
		switch {
		case rest == "pulls":
			var pull struct{ Head string }
			if err := json.Unmarshal(r.Body, &pull); err != nil {
				return egress.Description{}, fmt.Errorf("its body is not a pull request in JSON: %w", err)
			}
			return egress.Description{Sentence: "Open a pull request in " + where + ".", After: g.pushOf(pull.Head)}, nil
		case rest == "issues":
			return egress.Description{Sentence: "Open an issue in " + where + "."}, nil
		case strings.HasSuffix(rest, "/comments"):
			return egress.Description{Sentence: "Post a comment in " + where + "."}, nil
		}
	}
	return egress.Description{}, nil
}

func (g github) screen(r *egress.Request) (reads bool, err error) {
	op, err := parseOperation(r)
	return err == nil && !op.mutates() && g.staysInside(op), err
}

// githubMutation words the mutations that gh sends in everyday work. Their
// targets are opaque ids, so a sentence cannot name the repository.
func githubMutation(name string) string {
	switch name {
	case "createPullRequest":
		return "Open a pull request"
	case "updatePullRequest":
		return "Edit a pull request"
	case "mergePullRequest":
		return "Merge a pull request"
	case "closePullRequest":
		return "Close a pull request"
	case "markPullRequestReadyForReview":
		return "Mark a pull request ready for review"
	case "addPullRequestReview":
		return "Review a pull request"
	case "createIssue":
		return "Open an issue"
	case "updateIssue":
		return "Edit an issue"
	case "closeIssue":
		return "Close an issue"
	case "addComment":
		return "Post a comment"
	}
	return ""
}

func (g github) describeGraphQL(r *egress.Request) (egress.Description, error) {
	op, err := parseOperation(r)
	if err != nil {
		return egress.Description{}, err
	}
	host := g.projects[0].server.Host
	d := op.describe(host)
	if !op.mutates() {
		return d, nil
	}
	d.Warnings = []string{"A mutation names its target by id, and porta cannot tell whether that is in this repository."}
	switch mutation := op.mutation(); mutation.Name {
	case "updateRef", "updateRefs", "deleteRef", "createRef", "createCommitOnBranch":
		return d, fmt.Errorf("%s changes branches without showing their commits; use git push", mutation.Name)
	case "createPullRequest":
		d.After = g.pushOf(op.text(mutation, "input", "headRefName"))
	}
	if action := githubMutation(op.mutation().Name); action != "" {
		d.Sentence = action + " on " + host + "."
	}
	return d, nil
}
