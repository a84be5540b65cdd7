package cli

import (
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"porta/internal/render"
)

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "check", Short: "Validate porta.toml, trusted or not, and run its tests", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		w, source, cfg, err := a.configOnDisk(cmd.Context())
		if err != nil {
			return err
		}
		untrusted := w.InForce()
		switch {
		case *asJSON:
			return printJSON(a.stdout, struct {
				File     string   `json:"file"`
				Exists   bool     `json:"exists"`
				Trusted  bool     `json:"trusted"`
				Tests    int      `json:"tests"`
				Warnings []string `json:"warnings"`
			}{w.File(), source.Exists, untrusted == nil, len(cfg.Tests), cfg.Warnings()})
		case source.Exists:
			fmt.Fprintf(a.stdout, "ok: %s is valid; %s passed\n", render.Line(w.File()), english.Plural(len(cfg.Tests), "test", ""))
		default:
			fmt.Fprintf(a.stdout, "ok: %s has no porta.toml\n", render.Line(w.Root))
		}
		for _, warning := range cfg.Warnings() {
			fmt.Fprintf(a.stdout, "warning: %s\n", warning)
		}
		if untrusted != nil {
			a.complain(untrusted)
		}
		return nil
	}
	return cmd
}
