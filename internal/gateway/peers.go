package gateway

import (
	"context"
	"errors"
	"fmt"
	"time"

	"porta/internal/mcp"
	"porta/internal/origin"
	"porta/internal/store"
)

// originPatience is how long a request is held up for the other replicas to say where its arguments came from.
const originPatience = 2 * time.Second

// join lets replicas ask one another about the two things that are in no table:
// the MCP exchanges that each has in hand, and the texts that conversations have read there.
func (g *gateway) join(ctx context.Context) (leave func(), err error) {
	peers, err := g.db.Join(ctx)
	if err != nil {
		return nil, err
	}
	server := g.front.Server()
	errands := store.NewTopic(peers, "mcp", server.Run)
	server.Peers = func(ctx context.Context, e mcp.Errand) [][]byte {
		responses, err := errands.Ask(ctx, e)
		if err != nil && !errors.Is(err, context.Canceled) {
			g.Complain(fmt.Errorf("passing an MCP message to the other replicas: %w", err))
		}
		return responses
	}
	sightings := store.NewTopic(peers, "origin", func(_ context.Context, s origin.Search) []origin.Sighting { return g.origins.Find(s) })
	g.origins.Elsewhere = func(s origin.Search) ([][]origin.Sighting, error) {
		ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), originPatience)
		defer stop()
		return sightings.Ask(ctx, s)
	}
	return peers.Leave, nil
}
