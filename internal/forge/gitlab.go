package forge

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"porta/internal/egress"
	"porta/internal/gitrepo"
	"porta/internal/push"
	"porta/internal/route"
)

const gitlabHost = "gitlab.com"

type gitlab struct{ projects }

// GitLab returns the preset for the workspace's remotes on gitlab.com, on a
// host whose name starts with "gitlab." or on the owner's GITLAB_HOST. With no such remote it is empty.
func GitLab(pins gitrepo.Pins, owner Owner) Preset {
	usual := strings.ToLower(cmp.Or(owner.Getenv("GITLAB_HOST"), gitlabHost))
	if u, err := url.Parse(usual); err == nil && u.Host != "" {
		usual = u.Host
	}
	g := gitlab{find(pins, gitlabHost, func(host string) bool { return strings.HasPrefix(host, "gitlab.") || host == usual })}
	if len(g.projects) == 0 {
		return Preset{}
	}
	server := g.projects[0].server
	all := []string{"GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "OAUTH_TOKEN"}
	var variables []string
	if server.Host == usual { // they are meant for no other host
		variables = all[:2]
	}
	api := egress.API{
		Name: "gitlab", URL: server.String() + "/api/v4", Private: true, Env: all[:1],
		Credential: owner.token(variables, []string{"glab", "config", "get", "token", "--host", server.Host}, all...),
	}
	byPath := func(p project) string { return "/projects/" + url.PathEscape(p.path) }

	summary, rest := api, api
	summary.Allow, summary.Withheld = g.rules(byPath, "GET {}"), []string{"runners_token"}
	// Variables, hooks, triggers and tokens are left out, those of a pipeline too: they hold secrets.
	rest.Allow = slices.Concat(route.MustRules("GET /user", "GET /version", "GET /metadata"),
		g.rules(byPath, "GET {}/pipelines", "GET {}/pipelines/*", "GET {}/pipelines/*/jobs", "GET {}/pipelines/*/bridges"),
		g.rules(byPath, readRules("issues", "jobs", "labels", "languages", "merge_requests", "milestones", "releases", "repository", "users")...))
	rest.Ask = g.rules(byPath,
		"POST {}/merge_requests", "PUT {}/merge_requests/*", "POST {}/merge_requests/*/notes", "POST {}/merge_requests/*/discussions/**",
		"POST {}/issues", "PUT {}/issues/*", "POST {}/issues/*/notes", "POST {}/issues/*/discussions/**")
	rest.Describe = g.describe

	return Preset{
		APIs: []egress.API{summary, rest},
		Env:  map[string]string{"GITLAB_HOST": server.String(), "GLAB_CHECK_UPDATE": "false"},
	}
}

func (g gitlab) describe(r *egress.Request) (egress.Description, error) {
	segments := r.Path.Segments() // api, v4, projects, the project, and the rest
	i := slices.IndexFunc(g.projects, func(p project) bool { return p.path == segments[3] })
	if i < 0 {
		return egress.Description{}, nil
	}
	p, rest := g.projects[i], strings.Join(segments[4:], "/")
	where := p.server.Host + "/" + p.path
	var d egress.Description
	switch {
	case r.Method != http.MethodPost:
	case rest == "merge_requests":
		d.Sentence, d.After = "Open a merge request in "+where+".", push.BranchKey(p.remote, parameter(r, "source_branch"))
	case rest == "issues":
		d.Sentence = "Open an issue in " + where + "."
	default:
		d.Sentence = "Post a comment in " + where + "."
	}
	if text := "\n" + parameter(r, "body") + "\n" + parameter(r, "description"); strings.Contains(text, "\n/") {
		d.Warnings = []string{"A line of its text starts with a slash, and GitLab runs such lines as commands, /merge among them."}
	}
	return d, nil
}

// parameter returns a value that GitLab takes from the query, a form or JSON alike.
func parameter(r *egress.Request, name string) string {
	var object map[string]any
	_ = json.Unmarshal(r.Body, &object) // then it may be a form
	inJSON, _ := object[name].(string)
	inForm, _ := url.ParseQuery(string(r.Body))
	inQuery, _ := url.ParseQuery(r.Query)
	return cmp.Or(inJSON, inForm.Get(name), inQuery.Get(name))
}
