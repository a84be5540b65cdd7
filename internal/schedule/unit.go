// Package schedule hands a loop to the owner's systemd, as a service and a timer.
package schedule

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"porta/internal/hint"
	"porta/internal/sandbox"
)

// spareTime lets the loop end by itself before systemd ends it.
const spareTime = 10 * time.Minute

// A Unit is one file for systemd.
type Unit struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Name returns what the units of a workspace are called, less their suffix.
func Name(workspace string) string {
	words := strings.FieldsFunc(filepath.Base(workspace), func(r rune) bool {
		return r >= utf8.RuneSelf || !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	sum := sha256.Sum256([]byte(workspace))
	return fmt.Sprintf("porta-%.32s-%x", strings.Join(words, "-"), sum[:4])
}

const serviceText = `[Unit]
Description=porta loop in %[1]s

[Service]
# A oneshot service counts as starting until it ends, so its timer starts no second one.
Type=oneshot
WorkingDirectory=%[1]s
Environment=%[2]s
ExecStartPre=%[3]s prove
ExecStart=%[3]s loop %[4]s
TimeoutStartSec=%[5]d
MemoryMax=%[6]s
# porta outlives a kill for memory, to name the ceiling and take its last checkpoint.
OOMPolicy=continue
NoNewPrivileges=yes
# On a stop, only porta is signalled: it ends the run itself.
KillMode=mixed
TimeoutStopSec=300
SuccessExitStatus=143
`

const timerText = `[Unit]
Description=Start the porta loop in %s

[Timer]
OnCalendar=%s
AccuracySec=1s

[Install]
WantedBy=timers.target
`

// Units returns the job's service and its timer.
func (j Job) Units() ([]Unit, error) {
	if err := j.validate(); err != nil {
		return nil, err
	}
	memory := "infinity"
	if j.Memory > 0 {
		memory = fmt.Sprintf("%dM\nMemorySwapMax=0", (j.Memory+sandbox.MemoryOverhead)>>20)
	}
	// systemd expands variables in a command's arguments, and nowhere else.
	args := strings.ReplaceAll(quote(j.Args...), "$", "$$")
	name := Name(j.Workspace)
	return []Unit{
		{name + ".service", fmt.Sprintf(serviceText, folder(j.Workspace), quote(j.Env...), quote(j.Porta), args, (j.Time+spareTime)/time.Second, memory)},
		{name + ".timer", fmt.Sprintf(timerText, folder(j.Workspace), j.At)},
	}, nil
}

func (j Job) validate() error {
	for _, text := range slices.Concat([]string{j.Workspace, j.Porta, j.At}, j.Args, j.Env) {
		if !utf8.ValidString(text) {
			return hint.With(fmt.Errorf("systemd takes only UTF-8, which %q is not", text), "rename it, or move the command into a script")
		}
	}
	switch {
	case strings.ContainsFunc(j.Workspace, unicode.IsControl):
		return hint.With(fmt.Errorf("systemd cannot start in %q", j.Workspace), "rename the folder, without control characters")
	case strings.ContainsFunc(j.Porta, unicode.IsControl) || strings.ContainsAny(j.Porta, `"'\`):
		return hint.With(fmt.Errorf("systemd cannot run %q", j.Porta), "install porta at a path with no quote, backslash or control character")
	case strings.TrimSpace(j.At) == "" || strings.ContainsFunc(j.At, unicode.IsControl) || strings.ContainsAny(j.At, `%\`):
		return badCalendar(j.At)
	}
	return nil
}

func badCalendar(at string) error {
	return hint.With(fmt.Errorf("--at %q is no time that will come", at),
		`write it as systemd.time(7) does: 22:00, "Mon..Fri 23:30", "2030-01-02 22:00"`)
}

// folder writes a path for a setting that takes no quotes. A final slash keeps
// a final space from being trimmed, and a final backslash from joining two lines.
func folder(path string) string {
	if strings.HasSuffix(path, " ") || strings.HasSuffix(path, `\`) {
		path += "/"
	}
	return strings.ReplaceAll(path, "%", "%%")
}

// quote writes words so that systemd reads back exactly those.
func quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		var b strings.Builder
		for _, r := range word {
			switch {
			case r == '%':
				b.WriteString("%%")
			case r == '"' || r == '\\':
				b.WriteString(`\` + string(r))
			case r != ' ' && !unicode.IsPrint(r):
				fmt.Fprintf(&b, `\U%08x`, r)
			default:
				b.WriteRune(r)
			}
		}
		if quoted[i] = b.String(); word == "" || strings.ContainsAny(quoted[i], ` ;'\`) {
			quoted[i] = `"` + quoted[i] + `"`
		}
	}
	return strings.Join(quoted, " ")
}
