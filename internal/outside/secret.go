package outside

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"porta/internal/config"
	"porta/internal/hint"
)

const maxSecret = 64 << 10

// Secret returns a credential's real value, from its file, its command or else its variable.
func Secret(ctx context.Context, cfg *config.Config, s config.Secret) (string, error) {
	var (
		value        []byte
		err          error
		source, mend string
	)
	switch {
	case s.File != "":
		source, mend = "the file "+s.File, "put the credential alone in that file"
		value, err = readSecret(s.File)
	case s.Command != nil:
		source, mend = "the command "+s.Command[0], "run it by hand: it must print the credential alone"
		value, err = output(ctx, cfg, s.Command)
	default:
		source, mend = "the variable "+s.Env, "export "+s.Env+", or give the secret a file or a command in porta.toml"
		value = []byte(os.Getenv(s.Env))
	}
	secret := strings.TrimSpace(strings.TrimPrefix(string(value), "\ufeff"))
	switch {
	case err != nil:
	case len(value) > maxSecret:
		err = fmt.Errorf("it is over %d KiB", maxSecret>>10)
	case secret == "":
		err = errors.New("it is missing or empty")
	case !utf8.ValidString(secret):
		err = errors.New("it is not UTF-8 text")
	case strings.ContainsFunc(secret, unicode.IsControl):
		err = errors.New("it holds more than one line, or a control character")
	default:
		return secret, nil
	}
	return "", hint.With(fmt.Errorf("no credential from %s: %w", source, err), "%s", mend)
}

func readSecret(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxSecret+1))
}

func output(ctx context.Context, cfg *config.Config, command []string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	cmd, printed := Command(ctx, cfg, command[0], command[1:]...), new(secretBuffer)
	cmd.Stdout = printed
	err := cmd.Run()
	if len(*printed) > maxSecret || errors.Is(err, exec.ErrWaitDelay) { // The caller tells of its length, and an agent that it started may live on.
		err = nil
	}
	return *printed, err
}

// secretBuffer stops a program that has printed more than any credential.
type secretBuffer []byte

func (b *secretBuffer) Write(p []byte) (int, error) {
	if *b = append(*b, p...); len(*b) > maxSecret {
		return 0, io.ErrShortBuffer
	}
	return len(p), nil
}
