//go:build linux

package docs

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"github.com/creack/pty"

	"porta/test/rig"
)

// A shell is one bash at which a reader types a page's commands, and answers what porta asks.
type shell struct {
	*rig.World

	commands, keyboard io.Writer
	screen             string            // the file that takes its output
	real               map[string]string // for each id that the page has shown
}

var (
	server   = regexp.MustCompile(`^porta (serve|relay|worker)( >.*)?$|^go run \./(backend|page)`)
	serving  = regexp.MustCompile(`serving http|taking tasks from`)
	question = regexp.MustCompile(`type (?:"(yes)"|the request's id \((\w+)\)): |^> $`) // the last is a chat's, which an empty line ends
	ended    = regexp.MustCompile(`\x1e(\d+)\n`)
	exits    = regexp.MustCompile(`# .*exits (\d+)`)
	remark   = regexp.MustCompile(`\s+# .*`)
	// madeUp matches a request's id or a commit. On a page, each starts with a digit.
	madeUp = regexp.MustCompile(`\b\d[0-9a-z]{9}(?:[0-9a-f]{2})?\b`)
)

func openShell(w *rig.World) *shell {
	keyboard, terminal, err := pty.Open()
	w.Must(err)
	script, commands, err := os.Pipe()
	w.Must(err)
	screen, err := os.OpenFile(w.Dir+"/screen", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	w.Must(err)
	bash := w.Command("bash", "-o", "pipefail", "/dev/fd/3")
	bash.Stdin, bash.Stdout, bash.Stderr, bash.ExtraFiles = terminal, screen, screen, []*os.File{script}
	bash.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	w.Must(bash.Start())
	w.Cleanup(func() {
		fmt.Fprintln(commands, `jobs -p | xargs -r kill; wait; exit`) // The next page may want the servers' ports.
		if w.Failed() {
			_ = syscall.Kill(-bash.Process.Pid, syscall.SIGKILL)
		}
		_ = bash.Wait()
		for _, file := range []*os.File{keyboard, terminal, script, commands, screen} {
			file.Close()
		}
	})
	return &shell{World: w, commands: commands, keyboard: keyboard, screen: screen.Name(), real: map[string]string{}}
}

// enter runs a command until it ends or, if it is a server, until it serves.
func (s *shell) enter(command string) (output string, code int) {
	s.Helper()
	s.Must(os.Truncate(s.screen, 0))
	command = strings.TrimSuffix(remark.ReplaceAllString(command, ""), " &")
	if server.MatchString(command) {
		fmt.Fprintln(s.commands, command, "&")
		s.await(command, serving.MatchString)
		return s.Read(s.screen), 0
	}
	fmt.Fprintf(s.commands, "%s\nprintf '\\036%%d\\n' $?\n", command)
	answered := false
	s.await(command, func(screen string) bool {
		if asked := question.FindStringSubmatch(screen); asked != nil && !answered {
			answered = true
			s.echo(cmp.Or(asked[1], asked[2]))
		}
		return ended.MatchString(screen)
	})
	output = s.Read(s.screen)
	code, _ = strconv.Atoi(ended.FindStringSubmatch(output)[1])
	return ended.ReplaceAllString(output, ""), code
}

// echo types an answer, which appears on the screen as it would on a terminal.
func (s *shell) echo(answer string) {
	screen, err := os.OpenFile(s.screen, os.O_WRONLY|os.O_APPEND, 0)
	s.Must(err)
	defer screen.Close()
	fmt.Fprintln(io.MultiWriter(screen, s.keyboard), answer)
}

func (s *shell) await(command string, holds func(screen string) bool) {
	s.Helper()
	held := false
	defer func() {
		if !held {
			s.Log(s.Read(s.screen))
		}
	}()
	s.Eventually(command+" does as the page says", func() bool { return holds(s.Read(s.screen)) })
	held = true
}

// play runs a step. It must print the lines shown or, if none is, exit with 0 or as its comment says.
func (s *shell) play(st step) error {
	s.Helper()
	output, code := s.enter(madeUp.ReplaceAllStringFunc(st.command, func(id string) string { return cmp.Or(s.real[id], id) }))
	want := "0"
	if said := exits.FindStringSubmatch(st.command); said != nil {
		want = said[1]
	}
	if st.shown == nil && strconv.Itoa(code) != want {
		return fmt.Errorf("%s: exit %d, after\n%s", st.command, code, output)
	}
	if st.shown != nil && server.MatchString(strings.TrimSuffix(st.command, " &")) {
		s.await(st.command, func(screen string) bool { return s.missing(st.shown, screen) == "" })
	} else if line := s.missing(st.shown, output); line != "" {
		return fmt.Errorf("%s: %q is not in\n%s", st.command, line, output)
	}
	return nil
}

// missing returns the first shown line that the output does not have whole and in order.
// "…" stands for any text, and a made-up id for the real one, which later commands then get.
func (s *shell) missing(shown []string, output string) string {
	for _, line := range shown {
		pattern := madeUp.ReplaceAllString(strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*"), `(\w+)`)
		at := regexp.MustCompile(`(?m)^` + pattern + ` *$`).FindStringSubmatchIndex(output)
		if at == nil {
			return line
		}
		for i, id := range madeUp.FindAllString(line, -1) {
			s.real[id] = output[at[2*i+2]:at[2*i+3]]
		}
		output = output[at[1]:]
	}
	return ""
}
