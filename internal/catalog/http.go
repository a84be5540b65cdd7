package catalog

import (
	"net/http"
	"sync"

	"porta/internal/config"
	"porta/internal/egress"
	"porta/internal/httptool"
	"porta/internal/toolbox"
)

// Clients holds a client for each of the [apis] tables, which is made when it is first used.
type Clients map[string]func() (*egress.Client, error)

// NewClients returns the clients of a configuration.
func NewClients(cfg *config.Config) Clients {
	clients := Clients{}
	for name := range cfg.APIs {
		api := apiOf(cfg, name)
		api.Private = true // A team's own services are on its own network, and the agent chooses no address.
		clients[name] = sync.OnceValues(func() (*egress.Client, error) { return egress.NewClient(api, http.ProxyFromEnvironment) })
	}
	return clients
}

// httpTools gives the tools of one API one client.
func httpTools(cfg *config.Config) func(config.Tool) toolbox.Backend {
	clients := NewClients(cfg)
	return func(tool config.Tool) toolbox.Backend {
		return httptool.Backend{HTTP: tool.HTTP, Client: clients[tool.HTTP.API]}
	}
}
