//go:build linux

package e2e

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"porta/test/rig"
)

// A console is the owner's interactive shell in a terminal.
type console struct {
	*rig.World
	master *os.File

	mu     sync.Mutex
	unseen string
}

func newConsole(w *rig.World) *console {
	shell := w.Command("env", "--default-signal", "PS1=owner> ", "bash", "--norc", "--noediting", "-i")
	if shell.SysProcAttr == nil {
		shell.SysProcAttr = &syscall.SysProcAttr{}
	}
	master, err := pty.StartWithSize(shell, &pty.Winsize{Rows: 24, Cols: 80})
	w.Must(err)
	w.Cleanup(func() {
		_ = shell.Process.Signal(syscall.SIGHUP)
		_ = shell.Wait()
		master.Close()
	})
	c := &console{World: w, master: master}
	go func() {
		buffer := make([]byte, 4096)
		for n, err := master.Read(buffer); err == nil; n, err = master.Read(buffer) {
			c.mu.Lock()
			c.unseen += string(buffer[:n])
			c.mu.Unlock()
		}
	}()
	c.sees("owner> ")
	return c
}

func (c *console) types(keys string) *console {
	_, err := c.master.WriteString(keys)
	c.Must(err)
	return c
}

// sees waits for each text in turn, and returns what came before the last.
func (c *console) sees(texts ...string) (before string) {
	c.Helper()
	for _, text := range texts {
		for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(5 * time.Millisecond) {
			c.mu.Lock()
			earlier, later, found := strings.Cut(c.unseen, text)
			if found {
				before, c.unseen = earlier, later
			}
			c.mu.Unlock()
			if found {
				break
			} else if time.Now().After(deadline) {
				c.Fatalf("the screen shows %q, and not %q", earlier, text)
			}
		}
	}
	return before
}

func (c *console) settings() string {
	c.Helper()
	return c.types("stty -g\n").sees("stty -g\r\n", "owner> ")
}

func TestInteractiveRun(t *testing.T) {
	asEachOwner(t, func(t *testing.T, w *rig.World) {
		w.Write("agent", `#!/bin/sh
			trap 'echo "size $(stty size)"' WINCH
			trap 'echo interrupted' INT
			(trap '' INT TSTP; while :; do echo >>beats; sleep 0.01; done) &
			stty -echo; echo "ready $(stty size)"
			until [ "$line" = quit ]; do read -r line && echo "heard $line"; done; exit 5`)
		c := newConsole(w)
		before := c.settings()
		c.types("porta run -- ./agent\n").sees("ready 24 80\r\n")
		c.types("hello\n").sees("heard hello")
		w.Must(pty.Setsize(c.master, &pty.Winsize{Rows: 50, Cols: 132}))
		c.sees("size 50 132")
		c.types("\x03").sees("interrupted")

		c.types("\x1a").sees("Stopped", "owner> ")
		beats := w.Read("beats")
		if time.Sleep(100 * time.Millisecond); w.Read("beats") != beats {
			t.Error("part of the run went on while it was suspended")
		}
		c.types("fg\n").sees("./agent")
		w.Eventually("the run goes on", func() bool { return w.Read("beats") != beats })
		c.types("again\n").sees("heard again")

		c.types("quit\n").sees("owner> ")
		c.types("echo code $?\n").sees("code 5", "owner> ")
		if after := c.settings(); after != before {
			t.Errorf("the terminal was %q and is now %q", before, after)
		}
	})
}

func TestOwnersTerminalNeverEnters(t *testing.T) {
	w := rig.New(t)
	// Each devpts is a filesystem of its own, so its device tells the two terminals apart.
	w.Write("which", `#!/bin/bash
		for fd in 0 1 2; do [ -t $fd ] && seen+=" $fd:$([ $(stat -Lc %d /proc/$$/fd/$fd) = $1 ] && echo owners || echo own)"; done
		echo "terminals$seen." >/dev/tty`)
	c := newConsole(w)
	for line, want := range map[string]string{
		"%s":                                " 0:owners 1:owners 2:owners",
		"porta run -- %s":                   " 0:own 1:own 2:own",
		"porta run -- %s | cat":             " 0:own 2:own",
		"porta run -- %s >/dev/null 2>&1":   " 0:own",
		"echo | porta run -- %s >/dev/null": " 2:own",
		"porta run -- %s & wait":            " 0:own 1:own 2:own",
	} {
		c.types(fmt.Sprintf(line, "./which $(stat -c %d /dev/pts)")+"\n").sees("terminals"+want+".\r\n", "owner> ")
	}
}

func TestControlKeysWithPipedInput(t *testing.T) {
	c := newConsole(rig.New(t))
	c.types(`echo | porta run -- sh -c 'echo "rea""dy"; exec sleep 60'` + "\n").sees("ready")
	c.types("\x1a").sees("Stopped", "owner> ")
	c.types("fg\n").sees("sleep 60")
	time.Sleep(200 * time.Millisecond) // The shell prints the job just before it hands over the terminal.
	c.types("\x03").sees("owner> ")
	c.types("echo code $?\n").sees("code 130")
}

func TestACommandCannotSuspendItsOwnersJob(t *testing.T) {
	c := newConsole(rig.New(t))
	if screen := c.types(`porta run -- sh -c 'kill -TSTP $$; echo "went ""on"'`+"\n").sees("went on", "owner> "); strings.Contains(screen, "Stopped") {
		t.Errorf("the screen shows %q", screen)
	}
}
