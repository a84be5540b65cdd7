package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"porta/internal/adopt"
	"porta/internal/config"
	"porta/internal/hint"
	"porta/internal/setup"
	"porta/internal/workspace"
)

func (a *app) initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a porta.toml for this project",
		Long: `Write a short porta.toml, with the presets for the toolchains and forges that the
project uses. It never overwrites one, and counts only after "porta trust".
Beside it goes .porta.schema.json, with which an editor completes and checks it.

With --from, add the MCP servers of Claude, Codex or Cursor to porta.toml instead.
Each is started, as its client would start it, to learn its tools.`,
		Args: cobra.NoArgs,
	}
	agentsMD := cmd.Flags().Bool("agents-md", false, "also list the irreversible actions, and how each is handled, in AGENTS.md")
	from := cmd.Flags().String("from", "", "import the MCP servers in a client's `FILE`, such as .mcp.json")
	schema := cmd.Flags().Bool("schema", false, "only write "+setup.SchemaFile+", as after an upgrade")
	cmd.MarkFlagsMutuallyExclusive("from", "agents-md", "schema")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		w, err := a.workspaceToSetUp()
		if err != nil {
			return err
		}
		if *from != "" {
			return a.importServers(cmd.Context(), w, *from)
		}
		if *schema {
			return a.writeSchema(w)
		}
		if _, err := os.Lstat(w.File()); err != nil {
			if err := a.writeStarter(w); err != nil {
				return err
			}
		} else if !*agentsMD {
			return hint.With(fmt.Errorf("%s already exists", w.File()), "edit it, then run `porta trust`")
		}
		if *agentsMD {
			return a.writeActions(w)
		}
		return nil
	}
	return cmd
}

func (a *app) workspaceToSetUp() (workspace.Workspace, error) {
	w, err := a.workspace()
	if err != nil {
		return w, err
	}
	return setup.Choose(w)
}

func (a *app) importServers(ctx context.Context, w workspace.Workspace, path string) error {
	const maxFile = 64 << 20 // Claude Code keeps its history in the same file.
	text, err := a.readFile(path, maxFile)
	if err != nil {
		return usageError(err)
	}
	entries, err := adopt.Read(path, text, w.Root)
	if err != nil {
		return usageError(err)
	}
	written, err := adopt.Import(ctx, w, entries, a.say)
	if written {
		a.say("wrote %s", w.File())
		a.hint("give each tool its effect, run `porta trust`, and put `porta mcp` in the client's configuration in place of these servers")
	}
	return err
}

func (a *app) writeStarter(w workspace.Workspace) error {
	presets, err := setup.Suggest(w.Root)
	if err != nil {
		return err
	}
	if err := a.writeSchema(w); err != nil {
		return err
	}
	if err := setup.Edit(w.Root, config.FileName, func([]byte) ([]byte, error) { return setup.Starter(presets), nil }); err != nil {
		return err
	}
	if len(presets) == 0 {
		a.say("wrote %s", w.File())
	} else {
		a.say("wrote %s, with the presets %s", w.File(), strings.ReplaceAll(strings.Trim(fmt.Sprint(presets), "[]"), " ", ", "))
	}
	a.hint("read it, then accept it with `porta trust`")
	return nil
}

func (a *app) writeSchema(w workspace.Workspace) error {
	if err := setup.WriteSchema(w.Root); err != nil {
		return err
	}
	a.say("wrote %s, which an editor finds by porta.toml's line %q", filepath.Join(w.Root, setup.SchemaFile), setup.SchemaLine)
	return nil
}

func (a *app) writeActions(w workspace.Workspace) error {
	source, err := w.OnDisk()
	if err != nil {
		return err
	}
	cfg, err := w.Parse(source)
	if err != nil {
		return err
	}
	if err := setup.Edit(w.Root, "AGENTS.md", func(text []byte) ([]byte, error) { return setup.WithActions(text, cfg) }); err != nil {
		return err
	}
	a.say("listed the irreversible actions in %s", filepath.Join(w.Root, "AGENTS.md"))
	return nil
}
