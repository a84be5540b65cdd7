package notify

import (
	"context"
	"errors"

	"porta/internal/audit"
	"porta/internal/config"
	"porta/internal/store"
)

// Pages returns the origin of the pages that show a workspace's requests: the one
// that it names, or else where they were last served, or else where they would be.
func Pages(ctx context.Context, db *store.DB, cfg *config.Config) (string, error) {
	if cfg.Serve.URL.Host == "" {
		if served, err := db.PagesAddress(ctx, cfg.Place.Root); !errors.Is(err, store.ErrNotFound) {
			return served, err
		}
	}
	origin := cfg.Serve.Pages(cfg.Serve.Listen)
	return origin.String(), nil
}

// pageOf returns the path of the page for a notice. It holds no secret, and opening it changes nothing.
func pageOf(n audit.Notice) string {
	switch {
	case n.Topic == audit.OnAlert:
		return "/desk"
	case n.Request != "":
		return "/requests/" + n.Request
	case n.Run != "":
		return "/runs/" + n.Run
	default:
		return "/inbox"
	}
}
