// Package outside runs the owner's own programs, outside the walls.
package outside

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"time"

	"porta/internal/config"
)

// Command prepares a program that no run could have written, with the owner's
// environment and a PATH that no run could have filled. It starts in the root
// folder with no terminal, and is killed when ctx ends or porta dies.
func Command(ctx context.Context, cfg *config.Config, program string, args ...string) (*exec.Cmd, error) {
	path, err := cfg.LookPath(program)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir = string(os.PathSeparator)
	cmd.Env = append(os.Environ(), "PATH="+strings.Join(cfg.SafePath(), string(os.PathListSeparator)))
	cmd.WaitDelay = time.Second // For a child that stays behind and holds the output open.
	detach(cmd)
	return cmd, nil
}
