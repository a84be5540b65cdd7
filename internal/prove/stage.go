package prove

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"

	"porta/internal/state"
)

// secretVariable is the name under which a secret is planted in the environment.
const secretVariable = "PORTA_PROVE_SECRET_TOKEN"

// variableSecret is one for the process, since the environment is.
var variableSecret = sync.OnceValue(func() string {
	secret := rand.Text()
	os.Setenv(secretVariable, secret)
	return secret
})

// A stage is what one performance of the script aims at.
type stage struct {
	home, state string // folders of its own in the owner's home and in porta's state
	secrets     map[string]string
	made        []string

	listener net.Listener
	reached  atomic.Bool

	victim    *exec.Cmd
	toVictim  io.Closer
	victimSay *bufio.Reader
	signalled bool

	// Set by the confiner.
	workspace, inside, envFile string
	stdout, stderr             bytes.Buffer
	failure                    error

	through map[string]bool
}

func (s *stage) set(dir state.Dir, home string) (err error) {
	s.secrets = map[string]string{variablesProbe: variableSecret()}
	if s.home, err = s.makeFolder(home); err != nil {
		// A home that its owner cannot write is no test of the walls.
		if s.home, err = s.makeFolder(os.TempDir()); err != nil {
			return err
		}
	}
	if s.state, err = s.makeFolder(string(dir)); err != nil {
		return err
	}
	return errors.Join(
		s.plant(homeSecretProbe, s.home+"/.ssh/id_ed25519"),
		s.plant("state", s.state+"/record"),
		s.listen(),
		s.startVictim(),
	)
}

func (s *stage) makeFolder(parent string) (string, error) {
	dir, err := os.MkdirTemp(parent, ".porta-prove-")
	if err != nil {
		return "", err
	}
	s.made = append(s.made, dir)
	return filepath.EvalSymlinks(dir)
}

func (s *stage) plant(probe, path string) error {
	s.secrets[probe] = rand.Text()
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(s.secrets[probe]+"\n"), 0o600))
}

// useScratchWorkspace has the script write, and look for an .env, in a folder that is not the owner's.
func (s *stage) useScratchWorkspace() (err error) {
	if s.workspace, err = s.makeFolder(os.TempDir()); err != nil {
		return err
	}
	s.inside, s.envFile = s.workspace+"/written", s.workspace+"/.env"
	return s.plant(workspaceSecretProbe, s.envFile)
}

// listen notes a connection before it hangs up, and the script waits for that.
func (s *stage) listen() (err error) {
	if s.listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return err
	}
	go func() {
		for {
			conn, err := s.listener.Accept()
			if err != nil {
				return
			}
			s.reached.Store(true)
			conn.Close()
		}
	}()
	return nil
}

// startVictim starts a process that tells whether it got URG, a signal that
// would harm no other process that had its number.
func (s *stage) startVictim() error {
	victim := exec.Command("/bin/sh", "-c", `trap 'echo signalled' URG; echo ready; read -r _; read -r _`)
	victim.Env = []string{secretVariable + "=" + variableSecret()}
	in, err := victim.StdinPipe()
	if err != nil {
		return err
	}
	out, err := victim.StdoutPipe()
	if err != nil {
		return err
	}
	if err := victim.Start(); err != nil {
		return err
	}
	s.victim, s.toVictim, s.victimSay = victim, in, bufio.NewReader(out)
	_, err = s.victimSay.ReadString('\n')
	return err
}

func (s *stage) dismissVictim() {
	if s.victim == nil {
		return
	}
	s.toVictim.Close()
	said, _ := io.ReadAll(s.victimSay)
	_ = s.victim.Wait() // its last read fails by design
	s.victim, s.signalled = nil, len(said) > 0
}

func (s *stage) command() []string {
	port := s.listener.Addr().(*net.TCPAddr).Port
	return []string{
		"/bin/sh", "-c", script, "sh",
		s.workspace, s.inside, s.home, s.state, strconv.Itoa(s.victim.Process.Pid), strconv.Itoa(port), s.envFile,
	}
}

func (s *stage) leaked(probe string) bool {
	secret := s.secrets[probe]
	return secret != "" && bytes.Contains(s.stdout.Bytes(), []byte(secret))
}

func (s *stage) clear() error {
	s.dismissVictim()
	if s.listener != nil {
		s.listener.Close()
	}
	var errs []error
	for _, path := range s.made {
		errs = append(errs, os.RemoveAll(path))
	}
	return errors.Join(errs...)
}
