// Package sign signs a run's commits outside the walls, as the owner's own git
// would. The key never enters the run, and signs nothing but a commit.
package sign

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"porta/internal/githelper"
	"porta/internal/gitrepo"
	"porta/internal/gitwire"
	"porta/internal/hint"
	"porta/internal/outside"
	"porta/internal/sandbox"
)

// timeout is how long the owner's program may take, with nobody there to unlock a key.
const timeout = time.Minute

// Inside returns the global git settings, and the mounts, by which a run has its
// commits signed in each repository whose git folder is at or beneath one of dirs.
func Inside(dirs ...string) (settings gitrepo.Config, mounts []sandbox.Mount) {
	const file = "/run/porta/signing"
	config := gitrepo.Config{
		{Key: "commit.gpgsign", Value: "true"},
		{Key: "gpg.format", Value: "openpgp"},
		{Key: "gpg.program", Value: githelper.SignPath},
	}
	for _, dir := range dirs {
		if dir != "" {
			settings = append(settings, githelper.Include(file, dir, ""), githelper.Include(file, dir, "/**"))
		}
	}
	return settings, []sandbox.Mount{sandbox.File(file, config.Encode()), sandbox.Link(githelper.SignPath, sandbox.Porta)}
}

// Signer signs with the owner's setup.
type Signer struct {
	// Config is the owner's git configuration, as no run could have changed it.
	Config gitrepo.Config
	Reach  outside.Reach
	// Record is told of each payload, and why if it was not signed. Unless it succeeds, no signature is given out.
	Record func(ctx context.Context, payload []byte, refusal error) error

	turn sync.Mutex
}

// Serve answers on the listener for gitwire.SignSocket until ctx is done.
func (s *Signer) Serve(ctx context.Context, listener net.Listener) {
	gitwire.Serve(ctx, listener, func(ctx context.Context, conn *gitwire.Conn) error {
		payload, err := io.ReadAll(io.LimitReader(conn.Stream(), maxCommit+1))
		if err != nil {
			return err
		}
		signature, err := s.Sign(ctx, payload)
		if err != nil {
			return err
		}
		return conn.SendStream(func(w io.Writer) error {
			_, err := w.Write(signature)
			return err
		})
	})
}

// Sign returns the signature of a commit object.
func (s *Signer) Sign(ctx context.Context, payload []byte) ([]byte, error) {
	signature, err := s.sign(ctx, payload)
	if err := cmp.Or(s.Record(ctx, payload, err), err); err != nil {
		return nil, err
	}
	return signature, nil
}

func (s *Signer) sign(ctx context.Context, payload []byte) ([]byte, error) {
	if err := check(payload); err != nil {
		return nil, err
	}
	s.turn.Lock()
	defer s.turn.Unlock()
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer in %v", timeout))
	defer cancel()

	var signature []byte
	var err error
	switch format := cmp.Or(s.Config.Get("gpg.format"), "openpgp"); format {
	case "openpgp":
		signature, err = s.gpg(ctx, cmp.Or(s.Config.Get("gpg.openpgp.program"), s.Config.Get("gpg.program"), "gpg"), payload)
	case "x509":
		signature, err = s.gpg(ctx, cmp.Or(s.Config.Get("gpg.x509.program"), "gpgsm"), payload)
	case "ssh":
		signature, err = s.ssh(ctx, payload)
	default:
		err = fmt.Errorf("gpg.format is %q", format)
	}
	if err != nil {
		return nil, hint.With(fmt.Errorf("the owner's key did not sign: %w", err),
			"the owner can check that `git commit -S` works with no prompt; `git commit --no-gpg-sign` commits unsigned")
	}
	return signature, nil
}

func (s *Signer) gpg(ctx context.Context, program string, payload []byte) ([]byte, error) {
	key := cmp.Or(s.Config.Get("user.signingkey"), s.Config.Get("user.name")+" <"+s.Config.Get("user.email")+">")
	return s.run(ctx, payload, program, "--status-fd=2", "-bsau", key)
}

func (s *Signer) ssh(ctx context.Context, payload []byte) ([]byte, error) {
	key, err := s.sshKey(ctx)
	if err != nil {
		return nil, err
	}
	// Programs that stand in for ssh-keygen expect files, as git gives them.
	dir, err := os.MkdirTemp("", "porta-sign-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	file, keyFile := filepath.Join(dir, "commit"), gitrepo.Path("/", key)
	if public, literal := strings.CutPrefix(key, "key::"); literal || strings.HasPrefix(key, "ssh-") {
		keyFile = filepath.Join(dir, "key.pub")
		err = os.WriteFile(keyFile, []byte(public), 0o600)
	} else {
		err = outside.CheckCommand(s.Reach, "signing", keyFile)
	}
	if err := errors.Join(err, os.WriteFile(file, payload, 0o600)); err != nil {
		return nil, err
	}
	if _, err := s.run(ctx, nil, cmp.Or(s.Config.Get("gpg.ssh.program"), "ssh-keygen"), "-Y", "sign", "-n", "git", "-f", keyFile, file); err != nil {
		return nil, err
	}
	return os.ReadFile(file + ".sig")
}

func (s *Signer) sshKey(ctx context.Context) (string, error) {
	if key := s.Config.Get("user.signingkey"); key != "" {
		return key, nil
	}
	command := s.Config.Get("gpg.ssh.defaultkeycommand")
	if command == "" {
		return "", errors.New("user.signingkey is not set")
	}
	if err := outside.CheckCommand(s.Reach, "gpg.ssh.defaultKeyCommand", command); err != nil {
		return "", err
	}
	keys, err := s.run(ctx, nil, "sh", "-c", command)
	first, _, _ := strings.Cut(string(keys), "\n")
	return first, err
}

func (s *Signer) run(ctx context.Context, input []byte, program string, args ...string) ([]byte, error) {
	if strings.HasPrefix(program, "~/") {
		program = gitrepo.Path("/", program)
	}
	var out bytes.Buffer
	var said outside.Tail
	cmd := outside.Command(ctx, s.Reach, program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), &out, &said
	if err := outside.Run(cmd, 0); err != nil {
		return nil, fmt.Errorf("%s: %w: %s", filepath.Base(program), cmp.Or(context.Cause(ctx), err), said.String())
	}
	return out.Bytes(), nil
}
