// Porta stands between an AI agent and everything it can affect.
package main

import (
	"os"

	"porta/internal/cli"
	"porta/internal/githelper"
	"porta/internal/sandbox/early"
)

func main() {
	if program, ok := githelper.Program(os.Args[0]); ok {
		os.Exit(program())
	}
	os.Exit(cli.Main(os.Args[1:], early.Sandbox))
}
