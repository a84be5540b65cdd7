package secrets

import (
	"encoding/base64"
	"strings"
)

// UserIsToken reports whether a login with this password has its credential in the user's place, as some services ask.
func UserIsToken(password string) bool { return password == "" || password == "x-oauth-basic" }

// InHeader returns the credentials inside a whole Authorization header, Bearer or Basic. Any other value has none.
func InHeader(value string) []string {
	switch scheme, rest, _ := strings.Cut(value, " "); scheme {
	case "Bearer":
		return []string{rest}
	case "Basic":
		pair, _ := base64.StdEncoding.DecodeString(rest)
		user, password, _ := strings.Cut(string(pair), ":")
		if UserIsToken(password) {
			return []string{rest, user}
		}
		return []string{rest, password}
	}
	return nil
}
