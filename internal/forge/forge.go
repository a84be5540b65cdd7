// Package forge holds the presets for GitHub and GitLab: a run may read its
// own repository, and asks before it opens a pull request or comments.
package forge

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"porta/internal/egress"
	"porta/internal/gitrepo"
	"porta/internal/hint"
	"porta/internal/route"
)

// Owner is where a forge's token is found.
type Owner struct {
	Getenv func(name string) string
	// Output runs one of the owner's programs outside the walls, without the named variables.
	Output func(ctx context.Context, command []string, without ...string) (string, error)
}

// A Preset is what a run needs in order to use a forge.
type Preset struct {
	APIs []egress.API
	Env  map[string]string
}

// A project is a repository on a forge.
type project struct {
	remote gitrepo.Remote
	server url.URL // the forge's web address
	path   string  // as in acme/app
}

// projects are all on one server, origin first.
type projects []project

// find returns the workspace's own remotes on the first server that isForge accepts.
// A submodule's are left out: they came with the clone, not from the owner.
func find(pins gitrepo.Pins, public string, isForge func(host string) bool) projects {
	var found projects
	for _, remote := range pins.Remotes {
		p, ok := parseRemote(remote, public)
		if !ok || remote.GitDir != pins.Repo.CommonDir || !isForge(p.server.Host) {
			continue
		}
		if found = append(found, p); remote.Name == "origin" {
			found[0], found[len(found)-1] = p, found[0]
		}
	}
	return slices.DeleteFunc(slices.Clone(found), func(p project) bool { return p.server != found[0].server })
}

func parseRemote(remote gitrepo.Remote, public string) (project, bool) {
	address := remote.Fetch.Real
	if !strings.Contains(address, "://") { // git@host:path
		address = "ssh://" + strings.Replace(address, ":", "/", 1)
	}
	u, err := url.Parse(address)
	if err != nil {
		return project{}, false
	}
	server := url.URL{Scheme: u.Scheme, Host: strings.ToLower(u.Host)}
	if u.Scheme != "http" && u.Scheme != "https" {
		server = url.URL{Scheme: "https", Host: strings.ToLower(u.Hostname())}
		// An alias in the owner's SSH settings, or the forge's host for port 443.
		if strings.HasPrefix(server.Host, public+"-") || server.Host == "ssh."+public || server.Host == "altssh."+public {
			server.Host = public
		}
	}
	if server.Host == public {
		server.Scheme = "https"
	}
	path := strings.TrimSuffix(strings.Trim(u.Path, "/"), ".git")
	plain := !strings.ContainsFunc(path, func(r rune) bool {
		return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-", r)
	})
	_, err = route.AddrOf(&server)
	return project{remote, server, path}, err == nil && plain && strings.Contains(path, "/") && !strings.Contains(path, "..")
}

// rules returns each rule for each project, with {} standing for prefix's result.
func (ps projects) rules(prefix func(project) string, templates ...string) []route.Rule {
	var rules []route.Rule
	for _, p := range ps {
		for _, template := range templates {
			rules = append(rules, route.MustRules(strings.Replace(template, "{}", prefix(p), 1))...)
		}
	}
	return rules
}

// readRules returns templates that allow reading each of a project's parts.
func readRules(parts ...string) []string {
	templates := make([]string, len(parts))
	for i, part := range parts {
		templates[i] = "GET {}/" + part + "/**"
	}
	return templates
}

// token returns the first of the variables that is set, or else what the forge's own client has stored.
func (o Owner) token(variables, command []string, without ...string) egress.Credential {
	return egress.Stored(func(ctx context.Context) (string, error) {
		for _, name := range variables {
			if token := o.Getenv(name); token != "" {
				return token, nil
			}
		}
		token, err := o.Output(ctx, command, without...)
		if err != nil || token == "" {
			return "", hint.With(fmt.Errorf("`%s` gives no token", strings.Join(command, " ")), "the owner can sign in with `%s auth login`", command[0])
		}
		return token, nil
	})
}
