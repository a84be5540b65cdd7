// Package adopt turns an MCP client's configuration into tables for porta.toml.
package adopt

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"porta/internal/hint"
)

// Entry is a server as a client configures it. Claude, Cursor and VS Code write JSON, and Codex TOML.
type Entry struct {
	Command string            `json:"command" toml:"command"`
	Args    []string          `json:"args"    toml:"args"`
	Env     map[string]string `json:"env"     toml:"env"`
	EnvVars []string          `json:"-"       toml:"env_vars"`

	Type       string            `json:"type"    toml:"-"`
	URL        string            `json:"url"     toml:"url"`
	Headers    map[string]string `json:"headers" toml:"http_headers"`
	EnvHeaders map[string]string `json:"-"       toml:"env_http_headers"`
	BearerEnv  string            `json:"-"       toml:"bearer_token_env_var"`

	Disabled bool  `json:"disabled" toml:"-"`
	Enabled  *bool `json:"-"        toml:"enabled"`
}

type clientFile struct {
	Servers  map[string]Entry `json:"mcpServers" toml:"mcp_servers"`
	VSCode   map[string]Entry `json:"servers"    toml:"-"`
	Projects map[string]struct {
		Servers map[string]Entry `json:"mcpServers"`
	} `json:"projects" toml:"-"`
}

// Read returns the servers that a client's file turns on for the project at root, by name.
func Read(path string, text []byte, root string) (map[string]Entry, error) {
	var file clientFile
	text, format, decode := bytes.TrimPrefix(text, []byte("\ufeff")), "JSON", json.Unmarshal
	advice := "; JSON takes no comments, and no comma before } or ]"
	if strings.EqualFold(filepath.Ext(path), ".toml") {
		format, decode, advice = "TOML", toml.Unmarshal, ""
	}
	if err := decode(text, &file); err != nil {
		return nil, hint.With(fmt.Errorf("%s is not an MCP configuration in %s: %s%w", path, format, lineOf(text, err), err),
			"mend it, and save it as UTF-8%s", advice)
	}
	entries := map[string]Entry{}
	for _, some := range []map[string]Entry{file.VSCode, file.Servers, file.Projects[root].Servers} {
		maps.Copy(entries, some)
	}
	maps.DeleteFunc(entries, func(_ string, e Entry) bool { return e.Disabled || !*cmp.Or(e.Enabled, new(true)) })
	if len(entries) == 0 {
		return nil, hint.With(errors.New(path+" has no MCP server"), "name a file with mcpServers or [mcp_servers], such as .mcp.json or ~/.codex/config.toml")
	}
	return entries, nil
}

// lineOf returns "line N: " if the error says where in the text it lies.
func lineOf(text []byte, err error) string {
	if at, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Sprintf("line %d: ", 1+bytes.Count(text[:max(at.Offset-1, 0)], []byte("\n")))
	}
	if at, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := at.Position()
		return fmt.Sprintf("line %d: ", line)
	}
	return ""
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
