package cli

import (
	"encoding"
	"fmt"

	"github.com/spf13/cobra"

	"porta/internal/config"
)

// limitFlag is a flag that reads a value as porta.toml does.
type limitFlag struct {
	limit interface {
		encoding.TextUnmarshaler
		fmt.Stringer
	}
	placeholder string
}

func (f limitFlag) Set(text string) error { return f.limit.UnmarshalText([]byte(text)) }
func (f limitFlag) Type() string          { return f.placeholder }
func (f limitFlag) String() string        { return "" } // The default is porta.toml's, and help shows none.

// ceilingFlags adds --time and --memory to a command, and returns what puts them over porta.toml's.
func ceilingFlags(cmd *cobra.Command) (apply func(*config.Ceilings)) {
	var given config.Ceilings
	cmd.Flags().Var(limitFlag{&given.Time, "D"}, "time", `ceiling on time, such as 30m, or "none"`)
	cmd.Flags().Var(limitFlag{&given.Memory, "N"}, "memory", `ceiling on memory, such as 2GiB, or "none"`)
	return func(ceilings *config.Ceilings) {
		if cmd.Flags().Changed("time") {
			ceilings.Time = given.Time
		}
		if cmd.Flags().Changed("memory") {
			ceilings.Memory = given.Memory
		}
	}
}
