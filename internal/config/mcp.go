package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"porta/internal/hint"
	"porta/internal/mcp"
	"porta/internal/render"
)

// Server is an MCP server that porta stands in front of.
type Server struct {
	URL      URL      `toml:"url"`      // Its address, for HTTP. A server has this or a command.
	Command  []string `toml:"command"`  // The program and its arguments, for stdio.
	Revision string   `toml:"revision"` // The revision of MCP to speak. By default the latest that the server offers.

	Secret Secret `toml:"secret"` // Sent to a url as a bearer token. A command gets it in the variable that it names.
	Header string `toml:"header"` // The header that carries the secret alone, in place of a bearer token.

	Env   []string          `toml:"env"`   // The owner's variables that the command gets. Their values count as secrets.
	Set   map[string]string `toml:"set"`   // Variables given a value.
	Walls bool              `toml:"walls"` // Put the command inside the walls of a run.
}

func (c *Config) checkServer(name string, server *Server) error {
	key := []keyPart{"mcp", name}
	if err := c.checkName("mcp", name); err != nil {
		return err
	}
	if (server.URL.Host == "") == (server.Command == nil) {
		return c.fault(errors.New("a server has either a url or a command"), `write url = "https://…/mcp", or command = ["program"]`, key...)
	}
	if server.Revision != "" && !slices.Contains(mcp.Revisions(), server.Revision) {
		return c.fault(fmt.Errorf("porta does not speak the revision %q", server.Revision), "use one of "+strings.Join(mcp.Revisions(), ", "), child(key, "revision")...)
	}
	if server.Header != "" && (!isName(server.Header) || !server.Secret.Named() || server.Command != nil) {
		return c.fault(errors.New("header names the header that carries a url's secret"), `write header = "X-Api-Key" and secret = { env = "NAME" }`, child(key, "header")...)
	}
	if err := c.checkSecret(&server.Secret, child(key, "secret")); err != nil {
		return err
	}
	if server.Command != nil {
		return c.checkServerCommand(server, key)
	}
	if server.Env != nil || server.Set != nil || server.Walls {
		return c.fault(errors.New("env, set and walls are for a command"), "remove them; a url's credential goes in secret", key...)
	}
	return nil
}

func (c *Config) checkServerCommand(server *Server, key []keyPart) error {
	if server.Secret.Named() && server.Secret.Env == "" {
		return c.fault(errors.New("the command would not get its secret"), `add env = "NAME" to it, for the variable that the command reads`, child(key, "secret")...)
	}
	for i, name := range server.Env {
		if err := c.checkVariable(name, child(key, "env", i)...); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(server.Set)) {
		if err := c.checkVariable(name, child(key, "set", name)...); err != nil {
			return err
		}
	}
	if !server.Walls || len(server.Command) == 0 || server.Command[0] == "" {
		err := c.checkProgram(server.Command, child(key, "command"))
		if err != nil && len(server.Command) > 0 {
			return hint.With(err, "set walls = true, or move it out of the workspace and the write folders")
		}
		return err
	}
	// The agent may have written a server that runs inside the walls, and would then hold what that is given.
	if _, writable := c.WritablePathIn(server.Command[0]); writable && (server.Secret.Named() || server.Env != nil) {
		return c.fault(fmt.Errorf("the agent can write %s, which would get your secrets", server.Command[0]),
			"move the program out of the workspace and the write folders", child(key, "command")...)
	}
	return nil
}

func (s Server) grant(g *grants, topic string) {
	g.addIf(s.Command == nil, topic, "is reached at %s", s.URL.String())
	g.addIf(s.Command != nil && !s.Walls, topic, "runs %s outside the walls", render.Command(s.Command))
	g.addIf(s.Walls, topic, "runs %s inside the walls", render.Command(s.Command))
	switch {
	case s.Secret.File != "":
		g.add(topic, "gets the credential in the file %s", s.Secret.File)
	case s.Secret.Command != nil:
		g.add(topic, "gets the credential that %s prints, run outside the walls", render.Command(s.Secret.Command))
	case s.Secret.Env != "":
		g.add(topic, "gets the credential in your variable %s", s.Secret.Env)
	}
	addEach(g, topic, "gets your variable %s", s.Env)
	for _, name := range slices.Sorted(maps.Keys(s.Set)) {
		g.add(topic, "gets %s = %q", name, s.Set[name])
	}
}
