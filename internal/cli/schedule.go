package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"porta/internal/agent"
	"porta/internal/hint"
	"porta/internal/schedule"
)

const (
	defaultAt    = "22:00"
	defaultUntil = "8h"
)

func (a *app) scheduleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "schedule [flags] -- CMD...",
		Short: "Have systemd start a loop every night",
		Long: `Install a systemd user service and timer that start "porta loop" in this
workspace, after "porta prove". It replaces the workspace's earlier schedule.
Without --until, the loop ends after ` + defaultUntil + `.`,
		Example: "  porta schedule --at 23:00 --until 07:00 -- codex exec\n  porta schedule --print -- claude -p",
		Args:    cobra.MinimumNArgs(1),
	}
	cmd.AddCommand(a.scheduleListCommand(), a.scheduleRemoveCommand())
	flags := addLoopFlags(cmd)
	var loopArgs []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { f.Value = passedOn{f.Value, f.Name, &loopArgs} })
	at := cmd.Flags().String("at", defaultAt, "the start, a `WHEN` of systemd.time(7) such as \"Mon..Fri 23:30\"")
	onlyPrint := cmd.Flags().Bool("print", false, "show the units, and install nothing")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		if cmd.ArgsLenAtDash() != 0 {
			return usageError(hint.With(fmt.Errorf("%q is no command of schedule's", args[0]), "use list or remove, or put -- before the command to schedule"))
		}
		if !cmd.Flags().Changed("until") {
			if err := cmd.Flags().Set("until", defaultUntil); err != nil {
				return err
			}
		}
		job, systemd, err := a.newJob(ctx, *at, flags, loopArgs, args)
		if err != nil {
			return usageError(err)
		}
		units, err := job.Units()
		switch {
		case err != nil:
			return usageError(err)
		case *onlyPrint:
			err = a.printUnits(units, *asJSON)
		default:
			err = a.install(ctx, systemd, job, *asJSON)
		}
		if err == nil {
			a.warnOfTheNight(ctx, systemd, job)
		}
		return err
	}
	return cmd
}

// passedOn is a flag that also notes what it is given, for `porta loop` to be given the same.
type passedOn struct {
	pflag.Value
	name string
	args *[]string
}

func (p passedOn) Set(text string) error {
	err := p.Value.Set(text)
	if path, ok := p.Value.(*pathFlag); ok {
		text = path.String()
	}
	*p.args = append(*p.args, "--"+p.name, text)
	return err
}

// newJob finds now whatever would stop the loop at night.
func (a *app) newJob(ctx context.Context, at string, flags *loopFlags, loopArgs, command []string) (job schedule.Job, systemd schedule.Systemd, err error) {
	options, err := a.runOptions(ctx, command, flags.applyCeilings)
	if err != nil {
		return job, systemd, err
	}
	if options.Dir != options.Workspace.Root {
		a.say("the loop will start in %s, not in this folder", options.Workspace.Root)
	}
	longest := flags.until.Longest(time.Now())
	if longest <= 0 {
		return job, systemd, hint.With(errors.New("--until is in the past"), "give a time of day, such as 07:00")
	}
	if _, err := a.briefing(options, flags).Brief(ctx); err != nil {
		return job, systemd, err
	}
	if _, err := options.Config.LookPath(command[0]); err != nil && !strings.Contains(command[0], "/") {
		a.say("%s is not on the PATH that the loop will have, which leaves out the workspace", command[0])
		a.hint("install it, or name it by its path")
	}
	credentials, err := agent.Run{State: options.Workspace.State, Config: options.Config, Command: command}.Variables()
	if err != nil {
		a.complain(err) // The owner may yet sign in before the night.
	}
	systemd = schedule.Systemd{Reach: options.Config}
	job, err = schedule.NewJob(options.Config, at, slices.Concat(loopArgs, []string{"--"}, command), longest, credentials)
	return job, systemd, cmp.Or(err, systemd.CheckCalendar(ctx, at))
}

func (a *app) printUnits(units []schedule.Unit, asJSON bool) error {
	if asJSON {
		return printJSON(a.stdout, units)
	}
	var files []string
	for _, unit := range units {
		files = append(files, "# "+unit.Name+"\n"+unit.Text)
	}
	return a.printOutput([]byte(strings.Join(files, "\n")))
}

func (a *app) install(ctx context.Context, systemd schedule.Systemd, job schedule.Job, asJSON bool) error {
	entry, err := systemd.Install(ctx, job)
	if err != nil {
		return err
	}
	if asJSON {
		return printJSON(a.stdout, entry)
	}
	a.say("scheduled; the loop starts next at %s", cmp.Or(entry.Next, entry.At))
	a.hint("try it now with `systemctl --user start --no-block %[1]s`, and read along with `journalctl --user -fu %[1]s`", entry.Name)
	return nil
}

func (a *app) warnOfTheNight(ctx context.Context, systemd schedule.Systemd, job schedule.Job) {
	if missing := systemd.Lacks(ctx, job.Withheld); len(missing) > 0 {
		a.complain(schedule.Missing("the loop may fail", missing))
	}
	if !systemd.Lingers(ctx) {
		a.say("your services may end when you log out, and then no loop starts")
		a.hint("run `loginctl enable-linger` once")
	}
}

// schedules returns every schedule, and the name that this workspace's would have.
func (a *app) schedules(ctx context.Context) (systemd schedule.Systemd, all []schedule.Entry, here string, err error) {
	w, err := a.workspace()
	if err != nil {
		return systemd, nil, "", err
	}
	cfg, err := w.Trusted()
	if err != nil {
		return systemd, nil, "", err
	}
	systemd = schedule.Systemd{Reach: cfg}
	all, err = systemd.List(ctx)
	return systemd, all, schedule.Name(w.Root), err
}

func (a *app) scheduleListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the schedules of every workspace", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		_, all, _, err := a.schedules(cmd.Context())
		if err != nil {
			return err
		}
		return listing[schedule.Entry]{
			heading: "NAME\tAT\tNEXT\tWORKSPACE\tCOMMAND",
			row: func(e schedule.Entry) []string {
				return []string{e.Name, e.At, cmp.Or(e.Next, "-"), e.Workspace, e.Command}
			},
			none: "nothing is scheduled",
		}.print(a, all, *asJSON)
	}
	return cmd
}

func (a *app) scheduleRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "remove [NAME]",
		Short: "Remove this workspace's schedule, or the named one, and end its loop",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			systemd, all, name, err := a.schedules(cmd.Context())
			if err != nil {
				return err
			}
			name = cmp.Or(optional(args), name)
			i := slices.IndexFunc(all, func(e schedule.Entry) bool { return e.Name == name })
			if i < 0 {
				return hint.With(fmt.Errorf("there is no schedule %s", name), "`porta schedule list` shows those that there are")
			}
			if err := systemd.Remove(cmd.Context(), all[i]); err != nil {
				return err
			}
			a.say("removed the schedule of %s", all[i].Workspace)
			return nil
		},
	}
}
