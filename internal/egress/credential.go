package egress

import (
	"context"
	"crypto/rand"
	"sync"
)

// A Credential is a secret that stays outside a run, and the placeholder that
// stands for it inside. Its methods may be called from several goroutines at once.
type Credential interface {
	// Placeholder returns the same text every time, and tells nothing of the secret.
	Placeholder() string
	// Secret returns the real value, and is called for every request. If it is
	// empty, the request goes without. The agent sees an error, so none may hold a secret.
	Secret(ctx context.Context) (string, error)
}

// A Login is a Credential that can be renewed. A request that is answered 401
// is sent once more with the renewed secret.
type Login interface {
	Credential
	// Renew returns a secret to use in place of the rejected one. Parallel
	// requests may all report the same one.
	Renew(ctx context.Context, rejected string) (string, error)
}

// NewPlaceholder returns a fresh random placeholder.
func NewPlaceholder() string { return "porta-placeholder-" + rand.Text() }

// Fixed returns a Credential for a secret that is already known.
func Fixed(secret string) Credential {
	return &stored{placeholder: NewPlaceholder(), secret: secret}
}

// Stored returns a Credential that loads its secret when it is first needed, and keeps it.
func Stored(load func(context.Context) (string, error)) Credential {
	return &stored{placeholder: NewPlaceholder(), load: load}
}

type stored struct {
	placeholder string

	mu     sync.Mutex
	load   func(context.Context) (string, error) // nil once it has succeeded
	secret string
}

func (s *stored) Placeholder() string { return s.placeholder }

func (s *stored) Secret(ctx context.Context) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.load != nil {
		secret, err := s.load(ctx)
		if err != nil {
			return "", err
		}
		s.secret, s.load = secret, nil
	}
	return s.secret, nil
}

// loaded returns the secret if that takes no work, and else "".
func (s *stored) loaded() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.secret
}
