package adopt

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"porta/internal/config"
	"porta/internal/gitrepo"
	"porta/internal/mcp"
	"porta/internal/secrets"
)

// Server is an entry as porta.toml has it, with its secrets left behind.
type Server struct {
	Name string
	// Table is its [mcp.NAME].
	Table string
	// Secrets are the values that the client's file has for variables that the table only names.
	Secrets map[string]string
}

var (
	reference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{(?:env:)?(\w+)(?::-[^}]*)?\}`) })
	longWord  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\w+=-]{24,}`) })
)

// looksSecret errs towards yes: that costs the owner only an export.
func looksSecret(text string) bool {
	random := func(word string) bool { return strings.ContainsAny(word, "0123456789") }
	return secrets.MayHold(text) || gitrepo.Public(text) != text || len(secrets.Find("", []byte(text))) > 0 ||
		!filepath.IsAbs(text) && slices.ContainsFunc(longWord().FindAllString(text, -1), random)
}

// Convert returns the table for an entry, under a name that cfg does not have.
func Convert(name string, e Entry, cfg *config.Config) (s Server, err error) {
	s = Server{Name: plainName(name), Secrets: map[string]string{}}
	var lines []string
	switch _, taken := cfg.MCP[s.Name]; {
	case taken:
		err = errors.New("porta.toml has a server of that name")
	case e.Type == "sse":
		err = errors.New("it uses the old HTTP+SSE transport; give its Streamable HTTP address")
	case filepath.Base(e.Command) == "porta":
		err = errors.New("it is porta")
	case e.URL != "":
		lines, err = s.remote(e)
	case e.Command != "":
		lines = s.command(e, cfg)
	default:
		err = errors.New("it has neither a command nor a url")
	}
	s.Table = "[mcp." + s.Name + "]\n" + strings.Join(lines, "\n") + "\n"
	return s, err
}

// keepOut returns the variable that stands for a value: the one that it refers to, or else one that the owner must set.
func (s *Server) keepOut(value, variable string) string {
	if found := reference().FindStringSubmatch(value); found != nil && found[0] == value {
		return found[1]
	}
	s.Secrets[variable] = reference().ReplaceAllStringFunc(value, func(ref string) string {
		return os.Getenv(reference().FindStringSubmatch(ref)[1])
	})
	return variable
}

func (s *Server) variable(suffix string) string {
	return "MCP_" + strings.ToUpper(strings.ReplaceAll(s.Name, "-", "_")) + "_" + suffix
}

func (s *Server) remote(e Entry) ([]string, error) {
	address, err := url.Parse(e.URL)
	if err != nil || address.User != nil || address.RawQuery+address.Fragment != "" || looksSecret(strings.TrimLeft(address.Path, "/")) {
		return nil, errors.New("its url may hold a credential, which porta.toml must not; send that in a header")
	}
	variables := map[string]string{} // By header.
	maps.Copy(variables, e.EnvHeaders)
	if e.BearerEnv != "" {
		variables[""] = e.BearerEnv
	}
	for header, value := range e.Headers {
		if token, found := strings.CutPrefix(value, "Bearer "); found && strings.EqualFold(header, "Authorization") {
			header, value = "", token
		}
		variables[header] = s.keepOut(value, s.variable("TOKEN"))
	}
	if len(variables) > 1 {
		return nil, errors.New("it sends several headers, and porta sends one; write its table by hand")
	}
	lines := []string{"url = " + quote(e.URL)}
	for header, variable := range variables {
		if lines = append(lines, "secret = { env = "+quote(variable)+" }"); header != "" {
			lines = append(lines, "header = "+quote(header))
		}
	}
	return lines, nil
}

func (s *Server) command(e Entry, cfg *config.Config) []string {
	env, words := slices.Clone(e.EnvVars), []string{e.Command}
	var set []string
	for _, name := range sortedKeys(e.Env) {
		value := e.Env[name]
		if isPlain(value) && !secrets.MayName(name) {
			set = append(set, quote(name)+" = "+quote(value))
			continue
		}
		if from := s.keepOut(value, name); from != name {
			s.Secrets[name] = os.Getenv(from)
		}
		env = append(env, name)
	}
	for i, word := range e.Args {
		word = strings.ReplaceAll(word, "${workspaceFolder}", cfg.Place.Root)
		afterOption := i > 0 && strings.HasPrefix(e.Args[i-1], "-") && secrets.MayName(e.Args[i-1]) && !strings.HasPrefix(word, "--")
		if afterOption || looksSecret(word) {
			word = "${" + s.keepOut(word, s.variable(fmt.Sprint("ARG", i+1))) + "}"
		}
		for _, found := range reference().FindAllStringSubmatch(word, -1) {
			word, env = strings.Replace(word, found[0], "${"+found[1]+"}", 1), append(env, found[1])
		}
		words = append(words, word)
	}
	lines := []string{"command = " + list(words)}
	if slices.ContainsFunc(words, func(word string) bool { return inWorkspace(word, cfg) }) {
		lines = append(lines, "walls = true  # It names something that an agent can write.")
	}
	if slices.Sort(env); len(env) > 0 {
		lines = append(lines, "env = "+list(slices.Compact(env)))
	}
	if len(set) > 0 {
		lines = append(lines, "set = { "+strings.Join(set, ", ")+" }")
	}
	return lines
}

func inWorkspace(word string, cfg *config.Config) bool {
	_, writable := cfg.WritablePathIn(word)
	_, err := os.Lstat(filepath.Join(cfg.Place.Root, word))
	return writable || word != "" && !filepath.IsAbs(word) && err == nil
}

// isPlain holds for the few values that are surely settings. Any other may be a password.
func isPlain(value string) bool {
	_, err := os.Stat(filepath.Dir(value))
	return filepath.IsAbs(value) && filepath.Dir(value) != "/" && err == nil ||
		slices.Contains([]string{"", "0", "1", "true", "false", "debug", "info", "warn", "error", "production", "development"}, value)
}

// plainName returns a name as porta.toml and the models' APIs can have it.
func plainName(name string) string {
	plain := strings.TrimLeft(strings.Map(func(r rune) rune {
		if r == '-' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' {
			return r
		}
		return '_'
	}, name), "-")
	return cmp.Or(plain[:min(len(plain), 64)], "_")
}

// quote writes a TOML string, which a JSON one is but for DEL.
func quote(text string) string { return strings.ReplaceAll(string(mcp.Quote(text)), "\x7f", `\u007f`) }

func list(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = quote(word)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
