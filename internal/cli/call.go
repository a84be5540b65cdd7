package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"porta/internal/hint"
	"porta/internal/toolbox"
)

func (a *app) callCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "call TOOL [NAME=VALUE | NAME=@FILE]...",
		Short: "Call a tool of porta.toml",
		Long: `Call a tool. A tool that only reads answers at once. Any other waits for the
owner: its request's id is printed, and the exit code is 75.

NAME=@FILE passes a file's bytes as they are now, and NAME=@- standard input.
To start a value with @, write it twice.`,
		Example: "  porta call send_mail to=team@example.com subject='Build is green' body=@notes.txt",
		Args:    cobra.MinimumNArgs(1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		arguments, err := a.readArguments(args[1:])
		if err != nil {
			return usageError(err)
		}
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		desk, err := a.callingDesk(ctx)
		if err != nil {
			return err
		}
		r, err := desk.Call(ctx, args[0], arguments)
		if err != nil {
			return err
		}
		return a.outcome(ctx, desk, r, *asJSON)
	}
	return cmd
}

func (a *app) readArguments(words []string) ([]toolbox.Argument, error) {
	if len(words) > toolbox.MaxWords {
		return nil, toolbox.ErrTooManyWords
	}
	var arguments []toolbox.Argument
	room := toolbox.MaxBytes
	stdinRead := false
	for _, word := range words {
		name, value, err := cutAssignment(word)
		if err != nil {
			return nil, err
		}
		if value == "@-" && stdinRead {
			return nil, hint.With(errors.New("only one argument can be read from standard input"), "give %s as a file or a value", name)
		}
		stdinRead = stdinRead || value == "@-"
		arg := toolbox.Argument{Name: name, Value: []byte(strings.TrimPrefix(value, "@"))}
		if path, isFile := strings.CutPrefix(value, "@"); isFile && !strings.HasPrefix(path, "@") {
			data, err := a.readAtMost(path, room+1)
			if err != nil {
				return nil, hint.With(err, "after @ comes a file's path; for a value that starts with @, write @@")
			}
			arg.File, arg.Value = filepath.Base(path), data
		}
		if room -= len(arg.Value); room < 0 {
			return nil, hint.With(fmt.Errorf("the arguments come to more than %d MiB", toolbox.MaxBytes>>20), "pass something smaller")
		}
		arguments = append(arguments, arg)
	}
	return arguments, nil
}
