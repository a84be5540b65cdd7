package e2e

import (
	"flag"
	"strings"
	"sync"

	"porta/test/database"
	"porta/test/rig"
)

func init() {
	flag.BoolFunc("postgres", "give every gateway a PostgreSQL database", func(string) error {
		rig.AmendConfig = withPostgres
		return nil
	})
}

var databases sync.Map // An address for each World's folder.

func withPostgres(w *rig.World, toml string) string {
	if !strings.Contains(toml, "[profiles.") || strings.Contains(toml, "\ndatabase =") {
		return toml
	}
	address, known := databases.Load(w.Dir)
	if !known {
		address = database.Postgres(w.TB)
		databases.Store(w.Dir, address)
	}
	line := "database = '" + address.(string) + "'\n"
	if strings.Contains(toml, "[serve]\n") {
		return strings.Replace(toml, "[serve]\n", "[serve]\n"+line, 1)
	}
	return "serve." + line + toml
}
