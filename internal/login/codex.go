package login

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"time"
)

// CodexFile is the name of the login file in Codex's folder.
const CodexFile = "auth.json"

// Codex opens the ChatGPT login in Codex's folder dir, or fails with [ErrNone].
func Codex(dir string) (*Login, error) {
	return open(codex{dir}, filepath.Join(dir, CodexFile), "sign in again with `codex login`, outside porta")
}

type codex struct{ dir string }

type codexFile struct {
	Mode        string `json:"auth_mode,omitempty"`
	LastRefresh string `json:"last_refresh"`
	Tokens      struct {
		ID      string `json:"id_token,omitempty"`
		Access  string `json:"access_token"`
		Refresh string `json:"refresh_token,omitempty"`
		Account string `json:"account_id,omitempty"`
	} `json:"tokens"`
}

func (codex) parse(file []byte) (tokens, error) {
	var f codexFile
	if err := json.Unmarshal(file, &f); err != nil || f.Mode == "apikey" {
		return tokens{}, err
	}
	return tokens{access: f.Tokens.Access, refresh: f.Tokens.Refresh, expires: claimsOf(f.Tokens.Access).expires()}, nil
}

func (codex) update(file []byte, g grant) ([]byte, error) {
	f := codexFile{LastRefresh: g.received.UTC().Format(time.RFC3339)}
	f.Tokens.ID, f.Tokens.Access, f.Tokens.Refresh = g.ID, g.Access, g.Refresh
	changes, err := json.Marshal(f)
	if err != nil {
		return nil, err
	}
	return patch(file, changes)
}

// placeholderFile keeps the account's id, which Codex checks against the server's list.
func (codex) placeholderFile(file []byte, placeholder string) ([]byte, error) {
	var f codexFile
	err := json.Unmarshal(file, &f)
	if err != nil {
		return nil, err
	}
	// With a token that names no end, Codex goes by the age of the last refresh.
	f.Mode, f.LastRefresh = "chatgpt", time.Now().AddDate(1, 0, 0).UTC().Format(time.RFC3339)
	f.Tokens.Access, f.Tokens.Refresh = placeholder, placeholder
	if f.Tokens.ID, err = (claims{Auth: claimsOf(f.Tokens.ID).Auth}).unsigned(); err != nil {
		return nil, err
	}
	return json.Marshal(f)
}

func (codex) refresh(ctx context.Context, t tokens) (grant, error) {
	endpoint := cmp.Or(os.Getenv("CODEX_REFRESH_TOKEN_URL_OVERRIDE"), "https://auth.openai.com/oauth/token")
	return exchange(ctx, endpoint, refreshRequest{Token: t.refresh, Client: "app_EMoamEEZ73f0CkXaXp7hrann"})
}

func (c codex) lockRefresh(ctx context.Context) (func(), error) {
	return lockFile(ctx, filepath.Join(c.dir, "auth.lock"), os.O_CREATE|os.O_RDWR)
}

func (c codex) lockFile(ctx context.Context) (func(), error) {
	return lockFile(ctx, filepath.Join(c.dir, "auth.json.lock"), os.O_CREATE|os.O_RDWR)
}
