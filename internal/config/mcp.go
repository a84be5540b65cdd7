package config

import (
	"errors"

	"porta/internal/render"
)

// Server is an MCP server that porta stands in front of.
type Server struct {
	URL     URL      `toml:"url"`
	Command []string `toml:"command"`
}

func (c *Config) checkServer(name string, server *Server) error {
	if err := c.checkName("mcp", name); err != nil {
		return err
	}
	if (server.URL.Host == "") == (server.Command == nil) {
		return c.fault(errors.New("a server has either a url or a command"), `write url = "https://…/mcp", or command = ["program"]`, "mcp", name)
	}
	if server.Command == nil {
		return nil
	}
	return c.checkProgram(server.Command, []keyPart{"mcp", name, "command"})
}

func (s Server) grant(g *grants, topic string) {
	g.addIf(s.Command == nil, topic, "is reached at %s", s.URL.String())
	g.addIf(s.Command != nil, topic, "runs %s outside the walls", render.Command(s.Command))
}
