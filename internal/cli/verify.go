package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"porta/internal/audit"
	"porta/internal/hint"
	"porta/internal/store"
)

type exportedHeads struct {
	Heads []audit.Head `json:"heads"`
}

func (a *app) logHeadsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "heads", Short: "Print the end of each hash chain, to keep elsewhere", Args: cobra.NoArgs,
		Example: "  porta log heads >> /mnt/elsewhere/heads.json\n  porta log verify --heads /mnt/elsewhere/heads.json",
	}
	jsonFlag(cmd) // It prints nothing else.
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		d, err := a.door(cmd.Context())
		if err != nil {
			return err
		}
		store.AwaitJournals()
		heads, err := d.DB.ExportHeads(cmd.Context())
		if err != nil {
			return err
		}
		return printJSON(a.stdout, exportedHeads{heads})
	}
	return cmd
}

// readHeads reads any number of exports, one after another.
func readHeads(path string) (heads []audit.Head, err error) {
	const most = 64 << 20
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, most+1))
	if err != nil {
		return nil, err
	} else if len(text) > most {
		return nil, fmt.Errorf("it is over %d MiB: give only the latest exports", most>>20)
	}
	exports := json.NewDecoder(strings.NewReader(strings.TrimPrefix(string(text), "\ufeff")))
	for n := 1; ; n++ {
		var export exportedHeads
		switch err := exports.Decode(&export); {
		case errors.Is(err, io.EOF) && len(heads) > 0:
			return heads, nil
		case errors.Is(err, io.EOF):
			return nil, errors.New("it holds no head: `porta log heads` prints them")
		case err != nil:
			return nil, fmt.Errorf("export %d is not as `porta log heads` printed it: %w", n, err)
		}
		heads = append(heads, export.Heads...)
	}
}

func (a *app) logVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "verify", Short: "Check that no line of the log was altered or removed", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	var kept []audit.Head
	cmd.Flags().Func("heads", "also check the log against the heads in this `FILE`, which porta log heads wrote", func(path string) error {
		heads, err := readHeads(path)
		kept = append(kept, heads...)
		return err
	})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		d, err := a.door(cmd.Context())
		if err != nil {
			return err
		}
		lines, heads, err := d.DB.VerifyLog(cmd.Context(), kept...)
		if err != nil {
			return hint.With(fmt.Errorf("the log does not verify: %w", err), "keep a copy with `porta db backup FILE`, and trust no line from there on")
		}
		erasures, err := d.DB.ErasedUnder(cmd.Context(), kept)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(a.stdout, struct {
				Lines int64 `json:"lines"`
				exportedHeads
				Erasures []audit.Event `json:"erasures_since_heads,omitempty"`
			}{lines, exportedHeads{heads}, erasures})
		}
		if len(erasures) > 0 {
			a.say("lines were erased after the heads were exported, last at %s; the heads do not vouch for what stands before those gaps",
				erasures[len(erasures)-1].Time.Local().Format(time.DateTime))
			a.hint("if nobody ran `porta forget` then, the log was tampered with; `porta log --event %s` lists each time", audit.LogForgotten)
		}
		_, err = fmt.Fprintf(a.stdout, "ok: the log is intact (%d lines)\n", lines)
		return err
	}
	return cmd
}
