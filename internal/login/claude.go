package login

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// ClaudeFile is the name of the login file in Claude Code's folder.
const ClaudeFile = ".credentials.json"

// Claude opens the subscription login in Claude Code's folder dir, or fails with [ErrNone].
func Claude(dir string) (*Login, error) {
	return open(claude{dir}, filepath.Join(dir, ClaudeFile), "sign in again with `claude auth login`, outside porta")
}

type claude struct{ dir string }

type claudeFile struct {
	OAuth struct {
		Access  string   `json:"accessToken"`
		Refresh string   `json:"refreshToken,omitempty"`
		Expires int64    `json:"expiresAt"` // Unix milliseconds
		Scopes  []string `json:"scopes,omitempty"`
		Plan    string   `json:"subscriptionType,omitempty"`
		Tier    string   `json:"rateLimitTier,omitempty"`
	} `json:"claudeAiOauth"`
}

func (claude) parse(file []byte) (tokens, error) {
	var f claudeFile
	err := json.Unmarshal(file, &f)
	t := tokens{access: f.OAuth.Access, refresh: f.OAuth.Refresh, scopes: f.OAuth.Scopes}
	if f.OAuth.Expires > 0 {
		t.expires = time.UnixMilli(f.OAuth.Expires)
	}
	return t, err
}

func (claude) update(file []byte, g grant) ([]byte, error) {
	var f claudeFile
	f.OAuth.Access, f.OAuth.Refresh, f.OAuth.Expires = g.Access, g.Refresh, max(g.expires().UnixMilli(), 0)
	changes, err := json.Marshal(f)
	if err != nil {
		return nil, err
	}
	return patch(file, changes)
}

func (claude) placeholderFile(file []byte, placeholder string) ([]byte, error) {
	var f claudeFile
	if err := json.Unmarshal(file, &f); err != nil {
		return nil, err
	}
	f.OAuth.Access, f.OAuth.Refresh, f.OAuth.Expires = placeholder, placeholder, time.Now().AddDate(1, 0, 0).UnixMilli()
	return json.Marshal(f)
}

func (claude) refresh(ctx context.Context, t tokens) (grant, error) {
	return exchange(ctx, "https://platform.claude.com/v1/oauth/token", refreshRequest{
		Token: t.refresh, Client: "9d1c250a-e61b-44d9-88ed-5944d1962f5e", Scope: strings.Join(t.scopes, " "),
	})
}

// lockRefresh first shuts out other porta processes with a lock that the kernel
// frees, so that two of them never both take over a dead Claude Code's.
func (c claude) lockRefresh(ctx context.Context) (func(), error) {
	unlockPorta, err := lockFile(ctx, c.dir, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	unlockClaude, err := lockFolder(ctx, filepath.Join(c.dir, ".oauth_refresh.lock"))
	if err != nil {
		unlockPorta()
		return nil, err
	}
	return func() { unlockClaude(); unlockPorta() }, nil
}

func (c claude) lockFile(ctx context.Context) (func(), error) {
	return lockFolder(ctx, filepath.Join(c.dir, ".storage-write.lock"))
}
