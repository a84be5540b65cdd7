package cli

import (
	"os"

	"github.com/spf13/cobra"

	"porta/internal/guard"
	"porta/internal/guard/early"
	"porta/internal/workspace"
)

// exitBlock is the one code on which both agents hold a command back.
const exitBlock = 2

func (a *app) guardCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "guard",
		Short: "Refuse an agent's destructive slips, as a pre-tool hook",
		Long: `Read a PreToolUse event of Codex or Claude Code on stdin, and refuse a shell
command that discards uncommitted work, kills a process that the agent did not
start, or deletes outside the workspace. The exit code is 0, or 2 with a reason.

Inside a run it is already installed. To use it alone, add a hook for "Bash"
with the command "porta guard || exit 2". It is a courtesy, not a wall.`,
		Example: `  echo '{"tool_name":"Bash","tool_input":{"command":"git reset --hard"}}' | porta guard`,
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			err := early.Refusal
			if err == nil {
				err = guard.Guard{Env: os.Environ(), Confined: a.inside, Workspace: workspace.RootOf}.Hook(a.stdin)
			}
			if err != nil {
				return exitWith(exitBlock, err)
			}
			return nil
		},
	}
}
