package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"porta/internal/audit"
	"porta/internal/door"
	"porta/internal/hint"
)

func (a *app) logHeadsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "heads", Short: "Print the end of each hash chain, to keep elsewhere", Args: cobra.NoArgs,
		Example: "  porta log heads >> /mnt/elsewhere/heads.json\n  porta log verify --heads /mnt/elsewhere/heads.json",
	}
	jsonFlag(cmd) // It prints nothing else.
	cmd.RunE = a.withDoor(func(ctx context.Context, d *door.Door, _ []string) error {
		d.DB.AwaitJournals()
		heads, err := d.DB.ExportHeads(ctx)
		if err != nil {
			return err
		}
		return printJSON(a.stdout, audit.Export{Heads: heads})
	})
	return cmd
}

func (a *app) logVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "verify", Short: "Check that no line of the log was altered or removed", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	var kept []audit.Head
	cmd.Flags().Func("heads", "also check the log against the heads in this `FILE`, which porta log heads wrote", func(path string) error {
		text, err := a.readFile(path, 64<<20)
		if err != nil {
			return err
		}
		heads, err := audit.ParseExports(text)
		kept = append(kept, heads...)
		return err
	})
	cmd.RunE = a.withDoor(func(ctx context.Context, d *door.Door, _ []string) error {
		lines, heads, err := d.DB.VerifyLog(ctx, kept...)
		if err != nil {
			return hint.With(fmt.Errorf("the log does not verify: %w", err), "keep a copy with `porta db backup FILE`, and trust no line from there on")
		}
		erasures, err := d.DB.ErasedUnder(ctx, kept)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(a.stdout, struct {
				Lines int64 `json:"lines"`
				audit.Export
				Erasures []audit.Event `json:"erasures_since_heads,omitempty"`
			}{lines, audit.Export{Heads: heads}, erasures})
		}
		if len(erasures) > 0 {
			a.say("lines were erased after the heads were exported, last at %s; the heads do not vouch for what stands before those gaps",
				localTime(erasures[len(erasures)-1].Time))
			a.hint("if nobody ran `porta forget` then, the log was tampered with; `porta log --event %s` lists each time", audit.LogForgotten)
		}
		_, err = fmt.Fprintf(a.stdout, "ok: the log is intact (%d lines)\n", lines)
		return err
	})
	return cmd
}
