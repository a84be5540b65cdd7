package database

import (
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"porta/test/rig"
)

// Server is a PostgreSQL that listens on a socket in its own folder, and on no port.
type Server struct {
	Dir, Address string

	bin     string
	process *exec.Cmd
	admin   *sql.DB
}

// NewServer starts a server that is one test's own, to crash as it likes.
func NewServer(tb testing.TB) *Server {
	tb.Helper()
	s := new(Server)
	tb.Cleanup(s.remove)
	if err := s.create(programs(tb)); err != nil {
		tb.Fatal(err)
	}
	return s
}

func programs(tb testing.TB) (dir string) {
	return filepath.Dir(rig.Need(tb, "initdb", "/usr/lib/postgresql/*/bin/initdb"))
}

func (s *Server) command(program string, args ...string) (*exec.Cmd, error) {
	cmd := exec.Command(filepath.Join(s.bin, program), append(args, "-D", "data")...)
	cmd.Dir = s.Dir
	return cmd, rig.DropPrivileges(cmd, s.Dir)
}

func (s *Server) create(bin string) (err error) {
	if s.Dir, err = os.MkdirTemp("", "pg"); err != nil {
		return err
	}
	s.bin, s.Address = bin, "postgres://porta@/postgres?host="+url.QueryEscape(s.Dir)
	initdb, err := s.command("initdb", "--no-sync", "--auth=trust", "--username=porta", "--encoding=UTF8", "--locale=C")
	if err != nil {
		return err
	}
	if output, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w: %s", err, output)
	}
	if s.admin, err = sql.Open("pgx", s.Address); err != nil {
		return err
	}
	return s.Start()
}

// Start starts the server, and returns once it answers.
func (s *Server) Start() error {
	process, err := s.command("postgres", "-k", s.Dir, "-c", "listen_addresses=", "-c", "max_connections=300")
	if err == nil {
		err = process.Start()
	}
	if err != nil {
		return err
	}
	s.process = process
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if err := s.admin.Ping(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// Crash ends the server and every session at once, so that its next start must recover from the write-ahead log.
func (s *Server) Crash() {
	if s.process != nil {
		_ = s.process.Process.Signal(syscall.SIGQUIT)
		_ = s.process.Wait()
	}
}

func (s *Server) remove() {
	if s.Crash(); s.Dir != "" {
		_ = os.RemoveAll(s.Dir)
	}
}
