package login

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"porta/internal/hint"
)

// A server stands in for both sign-in servers. Its refresh token works once.
type server struct {
	mu       sync.Mutex
	refresh  string
	calls    int
	lifetime int    // seconds
	during   func() // while the answer is on its way
}

func (s *server) RoundTrip(r *http.Request) (*http.Response, error) {
	var asked refreshRequest
	if err := json.NewDecoder(r.Body).Decode(&asked); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls++
	status, body := http.StatusBadRequest, `{"error":"invalid_grant"}`
	if asked.Token == s.refresh {
		s.refresh = "refresh-" + rand.Text()
		status, body = http.StatusOK, fmt.Sprintf(`{"access_token":"access-%d","refresh_token":%q,"expires_in":%d}`, s.calls, s.refresh, s.lifetime)
	}
	if s.during != nil {
		s.during()
	}
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body))}, r.Context().Err()
}

// An owner is signed in to one agent.
type owner struct {
	*server
	t      *testing.T
	path   string
	opener func(dir string) (*Login, error)
	file   func(access, refresh string) string
}

// token returns an access token that ends after ttl, readable as either agent's.
func token(ttl time.Duration) string {
	text, _ := claims{Expires: time.Now().Add(ttl).Unix()}.unsigned()
	return text
}

func eachOwner(t *testing.T, ttl time.Duration, test func(*testing.T, owner)) {
	for _, o := range []owner{
		{path: CodexFile, opener: Codex, file: func(access, refresh string) string {
			return fmt.Sprintf(`{"later":12345678901234567890,"tokens":{"id_token":"secret-id","access_token":%q,"refresh_token":%q,"account_id":"a1","inner":"secret-inner"}}`, access, refresh)
		}},
		{path: ClaudeFile, opener: Claude, file: func(access, refresh string) string {
			return fmt.Sprintf(`{"later":12345678901234567890,"claudeAiOauth":{"accessToken":%q,"refreshToken":%q,"expiresAt":%d,"inner":"secret-inner"}}`, access, refresh, claimsOf(access).Expires*1000)
		}},
	} {
		t.Run(o.path, func(t *testing.T) {
			o.t, o.path, o.server = t, filepath.Join(t.TempDir(), o.path), &server{refresh: "secret-refresh", lifetime: 3600}
			o.write(o.file(token(ttl), o.refresh))
			network := http.DefaultTransport
			http.DefaultTransport = o.server
			t.Cleanup(func() { http.DefaultTransport = network })
			test(t, o)
		})
	}
}

func TestALoginFileMayStartWithABOM(t *testing.T) {
	eachOwner(t, time.Hour, func(_ *testing.T, o owner) {
		o.write("\ufeff" + o.file(token(time.Minute), o.refresh))
		if secret := o.secret(o.open()); secret != "access-1" || !o.holds(secret) {
			o.t.Errorf("the login is %q, or its refresh was not saved", secret)
		}
	})
}

func (o owner) write(text string) {
	if err := os.WriteFile(o.path, []byte(text), 0o600); err != nil {
		o.t.Fatal(err)
	}
}

func (o owner) holds(text string) bool {
	data, _ := os.ReadFile(o.path)
	return strings.Contains(string(data), text)
}

func (o owner) open() *Login {
	l, err := o.opener(filepath.Dir(o.path))
	if err != nil {
		o.t.Fatal(err)
	}
	return l
}

func (o owner) secret(l *Login) string {
	secret, err := l.Secret(o.t.Context())
	if err != nil {
		o.t.Error(err)
	}
	return secret
}

func TestLiveTokenIsUsedAsItIs(t *testing.T) {
	eachOwner(t, time.Hour, func(t *testing.T, o owner) {
		l := o.open()
		access := o.secret(l)
		if !o.holds(access) || o.calls != 0 {
			t.Errorf("got %q after %d refreshes", access, o.calls)
		}
		if placeholderFile := string(l.PlaceholderFile); strings.Contains(placeholderFile, "secret") || strings.Contains(placeholderFile, access) || !strings.Contains(placeholderFile, l.Placeholder()) {
			t.Errorf("the placeholderFile is %s", placeholderFile)
		}
	})
}

func TestManyProcessesRefreshOnce(t *testing.T) {
	eachOwner(t, time.Minute, func(t *testing.T, o owner) {
		var logins []*Login
		for range 8 {
			logins = append(logins, o.open())
		}
		var wg sync.WaitGroup
		for _, l := range append(logins, logins...) {
			wg.Go(func() {
				if got := o.secret(l); got != "access-1" {
					t.Errorf("got %q", got)
				}
			})
		}
		wg.Wait()
		if o.calls != 1 {
			t.Errorf("%d refreshes", o.calls)
		}
		for _, kept := range []string{o.refresh, "access-1", "12345678901234567890", "secret-inner"} {
			if !o.holds(kept) {
				t.Errorf("the owner's file lacks %s", kept)
			}
		}
	})
}

func TestOwnersRefreshIsAwaitedAndAdopted(t *testing.T) {
	eachOwner(t, time.Minute, func(t *testing.T, o owner) {
		l, newer := o.open(), token(time.Hour)
		unlock, err := lockFolder(t.Context(), filepath.Join(filepath.Dir(o.path), ".oauth_refresh.lock"))
		if filepath.Base(o.path) == CodexFile {
			unlock()
			unlock, err = lockFile(t.Context(), filepath.Join(filepath.Dir(o.path), "auth.lock"), os.O_CREATE)
		}
		if err != nil {
			t.Fatal(err)
		}
		time.AfterFunc(4*lockRetry, func() {
			o.write(o.file(newer, "the-owners"))
			unlock()
		})
		if got := o.secret(l); got != newer || o.calls != 0 {
			t.Errorf("got %q after %d refreshes", got, o.calls)
		}
	})
}

func TestCancelledRequestKeepsTheLogin(t *testing.T) {
	eachOwner(t, time.Minute, func(t *testing.T, o owner) {
		ctx, cancel := context.WithCancel(t.Context())
		o.during = cancel
		_, _ = o.open().Secret(ctx)
		if o.calls != 1 || !o.holds(o.refresh) {
			t.Error("the new refresh token was lost")
		}
	})
}

func TestNewSignInIsNotOverwritten(t *testing.T) {
	eachOwner(t, time.Minute, func(t *testing.T, o owner) {
		o.during = func() { o.write(o.file(token(time.Hour), "another-account")) }
		o.secret(o.open())
		if !o.holds("another-account") {
			t.Error("the owner's new login was replaced")
		}
	})
}

func TestFailedSaveIsRetried(t *testing.T) {
	eachOwner(t, time.Minute, func(t *testing.T, o owner) {
		l := o.open()
		o.during = func() { o.write("{") }
		o.secret(l)
		if err := l.Close(); err == nil {
			t.Error("a lost refresh was not reported")
		}
		o.write(o.file(token(time.Minute), "secret-refresh"))
		if err := l.Close(); err != nil || !o.holds(o.refresh) {
			t.Errorf("the refresh was not saved: %v", err)
		}
	})
}

func TestRejectionsCannotChurnTheLogin(t *testing.T) {
	eachOwner(t, time.Hour, func(t *testing.T, o owner) {
		l := o.open()
		for range 20 {
			_, _ = l.Renew(t.Context(), o.secret(l))
		}
		if o.calls != burst || !o.holds(o.refresh) {
			t.Errorf("%d refreshes", o.calls)
		}
	})
}

func TestShortLivedTokenIsNotRefreshedAtOnce(t *testing.T) {
	eachOwner(t, time.Minute, func(t *testing.T, o owner) {
		o.lifetime = 120
		l := o.open()
		if first := o.secret(l); o.secret(l) != first {
			t.Errorf("%d refreshes", o.calls)
		}
	})
}

func TestRefusedRefresh(t *testing.T) {
	eachOwner(t, time.Minute, func(t *testing.T, o owner) {
		o.refresh = "revoked"
		l := o.open()
		access := o.secret(l) // It serves for the minute that it has left.
		_, err := l.Renew(t.Context(), access)
		if err == nil || !strings.Contains(err.Error(), "sign in again") || !o.holds("secret-refresh") {
			t.Errorf("got %v", err)
		}
	})
}

func TestLinkedFileStaysLinked(t *testing.T) {
	eachOwner(t, time.Minute, func(t *testing.T, o owner) {
		link, target := o.path, filepath.Join(t.TempDir(), "kept-elsewhere")
		if err := errors.Join(os.Rename(link, target), os.Symlink(target, link)); err != nil {
			t.Fatal(err)
		}
		o.secret(o.open())
		if o.path = target; !o.holds(o.refresh) {
			t.Error("the link was replaced")
		}
	})
}

func TestMissingAndDamagedFiles(t *testing.T) {
	eachOwner(t, time.Hour, func(t *testing.T, o owner) {
		if _, err := o.opener(t.TempDir()); !errors.Is(err, ErrNone) {
			t.Errorf("with no file: %v", err)
		}
		o.write("{")
		if _, err := o.opener(filepath.Dir(o.path)); err == nil || errors.Is(err, ErrNone) || hint.Of(err) == "" {
			t.Errorf("with a damaged file: %v", err)
		}
	})
}

func TestAbandonedLockIsTakenOver(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	if err := os.Mkdir(path, 0o700); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*lockRetry)
	defer cancel()
	if _, err := lockFolder(ctx, path); err == nil {
		t.Fatal("a live lock was taken")
	}
	if long := time.Now().Add(-2 * abandoned); os.Chtimes(path, long, long) != nil {
		t.Fatal("cannot age the lock")
	}
	unlock, err := lockFolder(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	unlock()
}
