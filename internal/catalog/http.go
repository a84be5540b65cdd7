package catalog

import (
	"porta/internal/config"
	"porta/internal/toolbox"
)

func httpTools(*config.Config) func(config.Tool) toolbox.Backend {
	return func(config.Tool) toolbox.Backend { return nil }
}
