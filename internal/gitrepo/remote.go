package gitrepo

import (
	"cmp"
	"slices"
	"strings"
)

// Unapproved lists, in a repository that a run made, the URLs that the run chose.
// No remote with such a URL counts until the owner removes it from the list.
const Unapproved Key = "porta.unapproved"

// Remote is a place that the owner fetches from and pushes to.
type Remote struct {
	Name   string
	GitDir string // the git folder of the repository or submodule that has it; may not exist yet
	Fetch  URL
	Push   []URL // never empty
}

// URL is a remote's address.
type URL struct {
	Seen string // as a run's git has it: as configured, less credentials
	Real string // after the owner's insteadOf rules, with any credentials; absolute if a path
}

// Public returns text with no credentials in its URLs. The user name of an SSH URL is none.
func Public(text string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "://")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		out.WriteString("://")
		authority := after
		if end := strings.IndexAny(after, "/ "); end >= 0 {
			authority = after[:end]
		}
		if at := strings.LastIndexByte(authority, '@'); at >= 0 {
			if user, _, _ := strings.Cut(authority[:at], ":"); strings.HasSuffix(before, "ssh") {
				out.WriteString(user + "@")
			}
			after = after[at+1:]
		}
		text = after
	}
}

// NamesRemote reports whether k holds the URL of a remote or a submodule.
func (k Key) NamesRemote() bool {
	return slices.Contains([]string{"remote.*.url", "remote.*.pushurl", "submodule.*.url"}, k.Shape())
}

// remotesOf returns the remotes of r that count. config is all that applies in r.
func remotesOf(r Repo, config Config) []Remote {
	config = approved(config)
	values, rules := config.Values(), config.urlRules()
	var remotes []Remote
	for _, entry := range config {
		if urls := values[entry.Key]; urls != nil && entry.Key.Shape() == "remote.*.url" {
			_, name, _ := entry.Key.Split()
			remotes = append(remotes, rules.remote(r.Root, r.CommonDir, name, urls, values[Key("remote."+name+".pushurl")]))
			delete(values, entry.Key)
		}
	}
	return remotes
}

func approved(config Config) Config {
	unapproved := map[string]bool{}
	for _, url := range config.All(Unapproved) {
		unapproved[url] = true
	}
	return slices.DeleteFunc(slices.Clone(config), func(e Entry) bool { return unapproved[e.Value] && e.Key.NamesRemote() })
}

// urlRules returns the few entries that [Config.remote] goes through for each URL.
func (c Config) urlRules() (rules Config) {
	for _, entry := range c {
		if strings.HasPrefix(string(entry.Key), "url.") {
			rules = append(rules, entry)
		}
	}
	return rules
}

func (c Config) remote(root, gitDir, name string, urls, pushURLs []string) Remote {
	address := func(written string, rules ...string) URL {
		url := c.rewrite(written, rules)
		if host(url) == "" && !strings.Contains(url, "://") {
			url = Path(root, url)
		}
		return URL{Seen: Public(written), Real: url}
	}
	remote := Remote{Name: name, GitDir: gitDir, Fetch: address(urls[0], "insteadof")}
	for _, url := range pushURLs {
		remote.Push = append(remote.Push, address(url, "insteadof"))
	}
	if len(pushURLs) == 0 {
		for _, url := range urls {
			remote.Push = append(remote.Push, address(url, "pushinsteadof", "insteadof"))
		}
	}
	return remote
}

// rewrite applies the longest url.*.RULE that matches, trying each kind of rule in turn.
func (c Config) rewrite(url string, rules []string) string {
	for _, rule := range rules {
		var best *Entry
		for i, entry := range c {
			if entry.Key.Shape() == "url.*."+rule && strings.HasPrefix(url, entry.Value) && (best == nil || len(entry.Value) > len(best.Value)) {
				best = &c[i]
			}
		}
		if best != nil {
			_, base, _ := best.Key.Split()
			return base + url[len(best.Value):]
		}
	}
	return url
}

// splitURL cuts an address before its path. The first part of a local path is empty.
func splitURL(url string) (server, rest string) {
	if scheme, after, ok := strings.Cut(url, "://"); ok {
		end := len(scheme) + len("://") + strings.IndexByte(after+"/", '/')
		return url[:end], url[end:]
	}
	if i := strings.IndexAny(url, ":/"); i > 0 && url[i] == ':' {
		return url[:i+1], url[i+1:]
	}
	return "", url
}

// host returns the machine that url names, or "" for this one's files.
func host(url string) string {
	server, _ := splitURL(url)
	if _, after, ok := strings.Cut(server, "://"); ok {
		server = after
	}
	name, _, _ := strings.Cut(server[strings.LastIndexByte(server, '@')+1:], ":")
	return name
}

// declaredModules returns the submodules in a .gitmodules file, with relative URLs made whole.
// The file may have come with a clone, so it can only name the host that the clone came from.
func declaredModules(gitmodules Config, origin string) Config {
	var modules Config
	for _, entry := range gitmodules {
		if strings.HasPrefix(entry.Value, "./") || strings.HasPrefix(entry.Value, "../") {
			entry.Value = relativeTo(origin, entry.Value)
		}
		if entry.Key.Shape() == "submodule.*.url" && origin != "" && host(entry.Value) == host(origin) {
			modules = append(modules, entry)
		}
	}
	return modules
}

// relativeTo resolves a URL as git does for a submodule: each "../" cuts one name off base, which is not cleaned.
func relativeTo(base, url string) string {
	server, rest := splitURL(strings.TrimSuffix(base, "/"))
	for url = strings.TrimPrefix(url, "./"); strings.HasPrefix(url, "../"); url = url[len("../"):] {
		rest = rest[:max(0, strings.LastIndexByte(rest, '/'))]
	}
	if rest == "" && strings.HasSuffix(server, ":") {
		return server + url
	}
	return server + rest + "/" + strings.TrimSuffix(url, "/")
}

// origin returns the URL against which git resolves a submodule's relative one.
func origin(r Repo, config Config) string {
	name := cmp.Or(config.Get(Key("branch."+r.Branch()+".remote")), "origin")
	return approved(config).Get(Key("remote." + name + ".url"))
}
