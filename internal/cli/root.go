// Package cli is porta's command line: flags in, text out, one file a command.
//
// Data goes to stdout. Messages go to stderr, as "porta: what happened" and
// "hint: what to do". Text that an agent could have chosen passes through render.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"porta/internal/hint"
	"porta/internal/sandbox"
)

// Main runs one porta command and returns its exit code. Box, if set, is a sandbox already launched for porta run.
func Main(args []string, box *sandbox.Sandbox) int {
	a := &app{box: box, stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, inside: sandbox.Inside()}
	defer a.close()
	root := a.rootFor(args)
	if len(args) > 0 && args[0] == "--version" { // Cobra's own would have every command read the build's record.
		args = append([]string{"version"}, args[1:]...)
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(context.Background())
	if err != nil && !a.parsed {
		err = misused(cmd, err)
	}
	return a.exit(cmd, err)
}

// misused explains a command line that did not parse. Of a wrong number of arguments, cobra tells only the number.
func misused(cmd *cobra.Command, err error) error {
	if strings.Contains(err.Error(), " arg(s), ") {
		err = fmt.Errorf("write it as: %s", strings.TrimSuffix(cmd.UseLine(), " [flags]"))
	}
	return usageError(hint.With(err, "see `%s --help`", cmd.CommandPath()))
}

// Commands returns the tree of commands, for writing about them.
func Commands() *cobra.Command { return new(app).root() }

// rootFor spares the commands that start with every run and every step the building of all the others.
func (a *app) rootFor(args []string) *cobra.Command {
	for name, command := range map[string]func() *cobra.Command{"run": a.runCommand, "guard": a.guardCommand, "call": a.callCommand} {
		if len(args) > 0 && args[0] == name {
			root := a.bareRoot()
			root.AddCommand(command())
			return root
		}
	}
	return a.root()
}

func (a *app) bareRoot() *cobra.Command {
	return &cobra.Command{
		Use:               "porta",
		Long:              "porta stands between an AI agent and everything it can affect.\nThe agent proposes; porta decides. Try `porta demo`.",
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: a.beforeCommand,
	}
}

func (a *app) root() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := a.bareRoot()
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Run an agent", []*cobra.Command{a.runCommand(), a.loopCommand(), a.stopCommand(), a.scheduleCommand()}},
		{"Answer requests", []*cobra.Command{
			a.inboxCommand(), a.showCommand(), a.approveCommand(), a.denyCommand(), a.answerCommand(), a.execCommand(), a.retryCommand(),
			a.passkeyCommand(), a.signOutCommand(),
		}},
		{"See what happened", []*cobra.Command{a.runsCommand(), a.reportCommand(), a.diffCommand(), a.undoCommand(), a.logCommand()}},
		{"Look after the log and the database", []*cobra.Command{a.notifyCommand(), a.forgetCommand(), a.dbCommand()}},
		{"Set up", []*cobra.Command{
			a.initCommand(), a.trustCommand(), a.allowCommand(), a.checkCommand(), a.explainCommand(), a.proveCommand(), a.demoCommand(),
			a.versionCommand(),
		}},
		{"Serve an assistant", []*cobra.Command{a.serveCommand(), a.tokenCommand(), a.consentCommand(), a.docsCommand()}},
		{"Hand over tasks from a chat", []*cobra.Command{a.relayCommand(), a.workerCommand()}},
		{"For the agent", []*cobra.Command{a.callCommand(), a.askCommand(), a.waitCommand(), a.mcpCommand(), a.guardCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			cmd.Hidden = a.inside && !worksInside(cmd)
			root.AddCommand(cmd)
		}
	}
	return root
}

func worksInside(cmd *cobra.Command) bool {
	return slices.Contains([]string{"call", "ask", "mcp", "guard", "show", "wait", "inbox", "help"}, cmd.Name())
}

// followsGateway is false for runs, whose records stay on their machine, and for trust, which must be able to mend an address.
func followsGateway(cmd *cobra.Command) bool {
	if cmd.Name() == "review" || cmd.Name() == "backup" { // The pins and the data that matter are the gateway's.
		return true
	}
	for cmd.HasParent() && cmd.Parent().HasParent() {
		cmd = cmd.Parent()
	}
	return slices.Contains([]string{"serve", "passkey", "signout", "relay", "token", "consent", "docs", "call", "inbox", "show", "wait", "approve", "deny", "exec", "retry", "log", "forget", "notify", "explain"}, cmd.Name())
}

func (a *app) beforeCommand(cmd *cobra.Command, args []string) error {
	a.parsed, a.followsGateway = true, followsGateway(cmd)
	a.hurried = slices.Contains([]string{"run", "call", "ask", "inbox"}, cmd.Name())
	a.logsJSON, _ = cmd.Flags().GetBool(logJSONFlag) // Only a server has it.
	switch {
	case a.inside && !worksInside(cmd):
		return hint.With(fmt.Errorf("`%s` does not exist inside a run: only the owner can, from outside", cmd.CommandPath()),
			"here there are call, ask, mcp, inbox, show and wait; queue what you need, and go on with other work")
	case cmd.Name() == cobra.ShellCompRequestCmd:
		a.completeIDs(cmd.Root(), args)
		return nil // The command that is being completed says which database to open.
	case a.inside || slices.Contains([]string{"run", "call", "guard", "demo", "version"}, cmd.Name()):
		return nil // run and call open the door themselves, beside other work.
	}
	// Opening the door finishes what a crash cut short, and every command does that first.
	dir, err := a.stateDir()
	if err != nil {
		return err
	}
	if _, err := os.Stat(dir.Database()); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	_, err = a.door(cmd.Context())
	return err
}
