package forge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"porta/internal/egress"
	"porta/internal/gitrepo"
	"porta/internal/push"
	"porta/internal/route"
)

func pinned(urls ...string) gitrepo.Pins {
	pins := gitrepo.Pins{Repo: gitrepo.Repo{CommonDir: "/w/.git"}}
	for i, url := range urls {
		address := gitrepo.URL{Seen: url, Real: url}
		pins.Remotes = append(pins.Remotes, gitrepo.Remote{Name: fmt.Sprint("remote", i), GitDir: "/w/.git", Fetch: address, Push: []gitrepo.URL{address}})
	}
	return pins
}

func ownerWith(env map[string]string) Owner {
	return Owner{
		Getenv: func(name string) string { return env[name] },
		Output: func(context.Context, []string, ...string) (string, error) { return "", errors.New("not signed in") },
	}
}

func TestATokenGoesOnlyToItsOwnForge(t *testing.T) {
	owner := ownerWith(map[string]string{"GH_TOKEN": "public", "GH_ENTERPRISE_TOKEN": "office", "GITLAB_TOKEN": "lab"})
	for remote, want := range map[string]string{
		"git@github.com:acme/app.git":            "https://api.github.com public",
		"git@github.com-work:acme/app":           "https://api.github.com public",
		"ssh://git@ssh.github.com:443/acme/app":  "https://api.github.com public",
		"https://me:secret@github.com/acme/app/": "https://api.github.com public",
		"https://github.example.com/acme/app":    "https://github.example.com/api/v3 office",
		"git@gitlab.com:acme/tools/app.git":      "https://gitlab.com/api/v4 lab",
		"git@gitlab.example.com:acme/app.git":    "https://gitlab.example.com/api/v4 ",
		"https://example.com/acme/app":           "",
		"https://github.com/acme/*":              "",
		"/srv/github.com/acme/app":               "",
	} {
		var got string
		if apis := slices.Concat(GitHub(pinned(remote), owner).APIs, GitLab(pinned(remote), owner).APIs); len(apis) > 0 {
			token, _ := apis[0].Credential.Secret(t.Context())
			got = apis[0].URL + " " + token
		}
		if got != want {
			t.Errorf("%s gives %q, want %q", remote, got, want)
		}
	}
	submodule := pinned("https://github.com/acme/private")
	submodule.Remotes[0].GitDir = "/w/.git/modules/private"
	if apis := GitHub(submodule, owner).APIs; len(apis) > 0 {
		t.Error("a submodule's remote is granted")
	}
}

func post(path, body string) *egress.Request {
	parsed, _ := route.ParsePath(path)
	return &egress.Request{Method: http.MethodPost, Path: parsed, Header: http.Header{"Content-Type": {"application/json"}}, Body: []byte(body)}
}

func graphQL(query string) *egress.Request {
	quoted, _ := json.Marshal(query)
	return post("/graphql", `{"variables":{"mine":"app","other":"private"},"query":`+string(quoted)+`}`)
}

func TestGraphQL(t *testing.T) {
	api := GitHub(pinned("git@github.com:acme/app.git"), ownerWith(nil)).APIs[2]
	decide := func(r *egress.Request) string {
		reads, err := api.Screen(r)
		d, describeErr := api.Describe(r)
		switch {
		case reads:
			return "passes"
		case err != nil || describeErr != nil:
			return "refused"
		case d.Deletes:
			return "deletes"
		}
		return "asks"
	}
	here := func(fields string) string { return `{ repository(owner: "acme", name: "app") { ` + fields + ` } }` }
	for query, want := range map[string]string{
		here(`issues { nodes { body author { login } } } # mutation` + "\n"):                        "passes",
		here(`...f`) + ` fragment f on Repository { parent { name } ...f }`:                         "passes",
		`query($mine: String!) { repository(owner: "ACME", name: $mine) { id } }`:                   "passes",
		`{ search(type: ISSUE, query: "repo:acme/app is:pr") { nodes { ... on Issue { body } } } }`: "passes",

		`query($other: String!) { repository(owner: "acme", name: $other) { id } }`:  "asks",
		`{ repository(owner: "acme", name: "app", name: "private") { id } }`:         "asks",
		here(`owner { repositories { nodes { name } } }`):                            "asks",
		here(`issues: parent { issues { nodes { body } } }`):                         "asks",
		here(`...f parent { ...f }`) + ` fragment f on Repository { object { id } }`: "asks",
		here(`tempCloneToken`):                        "asks",
		`{ viewer { email } }`:                        "asks",
		`{ node(id: "x") { ... on Issue { body } } }`: "asks",
		`{ search(type: ISSUE, query: "repo:acme/app OR secret") { issueCount } }`: "asks",
		`{ search(type: ISSUE, query: "-repo:acme/app") { issueCount } }`:          "asks",
		`mutation { query: addComment(input: {}) { id } }`:                         "asks",
		`mutation { addComment: deleteIssue(input: {}) { id } }`:                   "deletes",

		`mutation { a: addComment { id } b: addComment { id } }`:         "refused",
		`mutation { ...f } fragment f on Mutation { a { id } b { id } }`: "refused",
		`query a { viewer { id } } mutation b { addComment { id } }`:     "refused",
		"{ viewer { id # \r email\n } }":                                 "refused",
		`mutation { updateRefs(input: {}) { id } }`:                      "refused",
		`subscription { a }`:                                             "refused",
		`{ viewer {`:                                                     "refused",
		strings.Repeat("{a", maxTokens) + strings.Repeat("}", maxTokens): "refused",
	} {
		if got := decide(graphQL(query)); got != want {
			t.Errorf("%.100s %s, want %s", query, got, want)
		}
	}
	const query = `"query":"{viewer{id}}"`
	for body, want := range map[string]string{
		`{` + query + `,"variables":null,"operationName":null}`: "passes",
		`{` + query + `,"Query":"mutation{a}"}`:                 "refused",
		`{"query":"mutation{a}",` + query + `}`:                 "refused",
		`{` + query + `,"operationName":"other"}`:               "refused",
		`[{` + query + `}]`:                                     "refused",
	} {
		if got := decide(post("/graphql", body)); got != want {
			t.Errorf("%s %s, want %s", body, got, want)
		}
	}
}

func TestAPullRequestNamesThePushOfItsHead(t *testing.T) {
	pins := pinned("git@github.com:acme/app.git", "git@github.com:owner/app.git", "git@gitlab.com:acme/app.git")
	github, gitlab := GitHub(pins, ownerWith(nil)).APIs, GitLab(pins, ownerWith(nil)).APIs
	for i, c := range []struct {
		api     egress.API
		request *egress.Request
	}{
		{github[1], post("/repos/acme/app/pulls", `{"head":"roof"}`)},
		{github[2], graphQL(`mutation { createPullRequest(input: {headRefName: "owner:roof"}) { id } }`)},
		{gitlab[1], post("/api/v4/projects/acme%2Fapp/merge_requests", `{"source_branch":"roof"}`)},
	} {
		d, err := c.api.Describe(c.request)
		if want := push.BranchKey(pins.Remotes[i], "roof"); err != nil || d.After != want || strings.Contains(d.Sentence, "roof") {
			t.Errorf("%s: %+v, %v; want it after %s", c.request.Path, d, err, want)
		}
	}
}
