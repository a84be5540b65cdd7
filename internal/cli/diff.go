package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"porta/internal/hint"
	"porta/internal/report"
)

func (a *app) diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "diff [RUN] [-- PATH...]",
		Short:   "Show what a run changed, untracked and ignored files too",
		Example: "  porta diff\n  porta diff --step 3 -- src",
	}
	step := cmd.Flags().Uint32("step", 0, "only what step `N` changed")
	stat := cmd.Flags().Bool("stat", false, "only the names of the files")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id, paths, err := runAndPaths(cmd, args)
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("step") && *step == 0 {
			return usageError(errors.New("steps are numbered from 1"))
		}
		record, err := a.findRun(cmd.Context(), id)
		if err != nil {
			return err
		}
		reports, err := a.reports(cmd.Context())
		if err != nil {
			return err
		}
		request := report.DiffRequest{Run: record, Step: int(*step), Paths: paths, NamesOnly: *stat}
		if *asJSON {
			all := []report.Difference{}
			if err := reports.Diff(request, func(d report.Difference) error { all = append(all, d); return nil }); err != nil {
				return err
			}
			return printJSON(a.stdout, all)
		}
		out := bufio.NewWriter(a.stdout)
		return errors.Join(reports.Diff(request, func(d report.Difference) error { return d.Write(out) }), out.Flush())
	}
	return cmd
}

// runAndPaths reads "[RUN] [-- PATH...]". The paths come back absolute.
func runAndPaths(cmd *cobra.Command, args []string) (id string, paths []string, err error) {
	dash := cmd.ArgsLenAtDash()
	if dash < 0 {
		dash = len(args)
	} else if dash == len(args) {
		return "", nil, usageError(errors.New("no path follows --"))
	}
	if dash > 1 {
		return "", nil, usageError(hint.With(fmt.Errorf("%s takes one run", cmd.Name()), "paths go after --"))
	}
	if dash == 1 {
		id = args[0]
	}
	dir, err := os.Getwd()
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	for _, path := range args[dash:] {
		if path == "" {
			return "", nil, usageError(errors.New("a path is empty"))
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		paths = append(paths, filepath.Clean(path))
	}
	return id, paths, err
}
