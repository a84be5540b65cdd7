package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"porta/internal/task"
)

// Worker configures porta worker.
type Worker struct {
	Relay      URL               `toml:"relay"`      // The relay's address.
	Workspaces map[string]string `toml:"workspaces"` // The folders in which tasks may run, by the ids that the relay knows.
}

func (c *Config) checkWorker() error {
	w := &c.Worker
	switch {
	case c.document["worker"] == nil:
		return nil
	case w.Relay.Host == "":
		return c.fault(errors.New("relay is missing"), `add relay = "https://relay.example.com"`, "worker")
	case w.Relay.inTheClear():
		return c.fault(errors.New("the worker's token and its tasks would cross the network in the clear"), "use https; http is only for loopback", "worker", "relay")
	case len(w.Workspaces) == 0 || len(w.Workspaces) > task.MaxWorkspaces:
		return c.fault(fmt.Errorf("a worker has from 1 to %d workspaces", task.MaxWorkspaces), `list them as workspaces = { blog = "~/blog" }`, "worker")
	}
	return checkEach(w.Workspaces, func(id string, path *string) error {
		if !task.ValidID(id) {
			return c.fault(fmt.Errorf("%q cannot be a workspace's id", id), "use letters, digits, _, - and . and start with none of the last two", "worker", "workspaces", id)
		}
		if *path == "" {
			return c.fault(errors.New("the path is empty"), "name the workspace's folder", "worker", "workspaces", id)
		}
		*path = c.Place.resolve(*path)
		return nil
	})
}

func (w Worker) grant(g *grants) {
	for _, id := range slices.Sorted(maps.Keys(w.Workspaces)) {
		g.add("worker", "%s may have Codex work in %s, as %s", w.Relay.String(), w.Workspaces[id], id)
	}
}
