package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"porta/internal/control"
	"porta/internal/hint"
	"porta/internal/render"
	"porta/internal/request"
)

func (a *app) showCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Show one request, whole", Args: cobra.ExactArgs(1)}
	asJSON := jsonFlag(cmd)
	file := cmd.Flags().String("file", "", "print the bytes of the request's file with this `NAME` instead")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		desk, err := a.desk(ctx)
		if err != nil {
			return err
		}
		r, err := desk.Get(ctx, args[0])
		switch {
		case err != nil:
			return err
		case *file != "":
			return a.showFile(ctx, r, *file)
		case *asJSON:
			return a.printRequestJSON(ctx, desk, r)
		}
		return a.showWhole(ctx, desk, r)
	}
	return cmd
}

func (a *app) showWhole(ctx context.Context, desk control.Desk, r *request.Request) error {
	if err := desk.Show(ctx, a.stdout, r.ID); err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "\nstate: %s (%s)\n", r.State, render.Line(r.Status()))
	if len(r.Result) == 0 {
		return nil
	}
	fmt.Fprintln(a.stdout, "result:")
	return render.Quote(a.stdout, request.QuoteMark, bytes.NewReader(r.Result))
}

func (a *app) showFile(ctx context.Context, r *request.Request, name string) error {
	if a.inside {
		return errors.New("a request's files can be taken out only by the owner")
	}
	if !slices.ContainsFunc(r.Files, func(f request.File) bool { return f.Name == name }) {
		return hint.With(fmt.Errorf("request %s has no file %q", r.ID, name), "`porta show %s` names its files", r.ID)
	}
	if err := a.opened.DB.LoadFiles(ctx, r); err != nil {
		return err
	}
	return a.printOutput(r.File(name))
}
