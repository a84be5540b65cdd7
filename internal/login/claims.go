package login

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"
)

// claims are the parts of an OpenAI token that are no secret and that Codex reads.
type claims struct {
	Expires int64 `json:"exp,omitempty"`
	Auth    struct {
		Account string `json:"chatgpt_account_id,omitempty"`
		Plan    string `json:"chatgpt_plan_type,omitempty"`
	} `json:"https://api.openai.com/auth"`
}

// claimsOf reads a JWT without verifying it. Any other token has no claims.
func claimsOf(token string) (c claims) {
	if parts := strings.Split(token, "."); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		_ = json.Unmarshal(payload, &c)
	}
	return c
}

func (c claims) expires() time.Time {
	if c.Expires == 0 {
		return time.Time{}
	}
	return time.Unix(c.Expires, 0)
}

// unsigned returns a JWT that says c and proves nothing.
func (c claims) unsigned() (string, error) {
	payload, err := json.Marshal(c)
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"none"}`)) + "." + encode(payload) + ".unsigned", err
}
