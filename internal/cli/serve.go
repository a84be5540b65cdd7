package cli

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"porta/internal/gateway"
)

func (a *app) serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the web inbox, and stand in front of an assistant's tools",
		Long: `Serve the web inbox, MCP and the application's API under the trusted porta.toml. With no
porta.toml it is the owner's inbox, for every workspace. The access log goes to stdout.
porta trust and SIGHUP reload; SIGTERM lets the calls in flight finish.`,
		Args: cobra.NoArgs,
	}
	listen := cmd.Flags().String("listen", "", "listen at this `ADDRESS:PORT`, in place of the one in porta.toml")
	cmd.Flags().Bool(logJSONFlag, false, "print messages as lines of JSON, as the access log is")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		w, cfg, err := a.config()
		if err != nil {
			return err
		}
		if site := cfg.Serve.Site; *listen != "" {
			site.Listen = *listen
			if err := site.CheckListen(); err != nil {
				return usageError(err)
			}
		}
		d, err := a.door(cmd.Context())
		if err != nil {
			return err
		}
		ctx, stop := untilStopped(cmd.Context())
		defer stop()
		reload := make(chan os.Signal, 1)
		signal.Notify(reload, syscall.SIGHUP)
		return gateway.Serve(ctx, gateway.Options{
			Door: d, Workspace: w, Listen: *listen, Reload: reload,
			AccessLog: a.stdout, Say: a.say, Complain: a.complainer(), AtTerminal: isTerminal(a.stderr),
		})
	}
	return cmd
}
