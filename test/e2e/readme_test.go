package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"porta/test/rig"
)

// TestTheReadmesTranscriptIsTrue plays its commands, and finds each line that it shows in their output.
func TestTheReadmesTranscriptIsTrue(t *testing.T) {
	const shownID = "7k2m9x4tqe"
	w, outbox := withMail(t)
	readme, err := os.ReadFile(filepath.Join(rig.Repository(), "README.md"))
	w.Must(err)
	_, transcript, _ := strings.Cut(string(readme), "```console\n")
	transcript, _, _ = strings.Cut(transcript, "```")

	var id string
	var last rig.Result
	for line := range strings.Lines(transcript) {
		switch command, isCommand := strings.CutPrefix(line, "$ "); {
		case isCommand && id == "":
			last = w.Shell(command).Exits(75)
			id = last.Line()
		case isCommand:
			last = w.Typing(id, strings.Fields(strings.ReplaceAll(command, shownID, id))[1:]...).OK()
		default:
			last.Says(strings.ReplaceAll(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), " "+shownID), shownID, id))
		}
	}
	w.Read(outbox)
}
