package catalog

import (
	"net/http"
	"sync"

	"porta/internal/config"
	"porta/internal/egress"
	"porta/internal/httptool"
	"porta/internal/toolbox"
)

// httpTools gives the tools of one API one client, which is made when the first is used.
func httpTools(cfg *config.Config) func(config.Tool) toolbox.Backend {
	clients := map[string]func() (*egress.Client, error){}
	for _, api := range APIs(cfg) {
		api.Private = true // A team's own services are on its own network, and the agent chooses no address.
		clients[api.Name] = sync.OnceValues(func() (*egress.Client, error) { return egress.NewClient(api, http.ProxyFromEnvironment) })
	}
	return func(tool config.Tool) toolbox.Backend {
		return httptool.Backend{HTTP: tool.HTTP, Client: clients[tool.HTTP.API]}
	}
}
