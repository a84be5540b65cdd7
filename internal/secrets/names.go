package secrets

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// These functions know a credential by its name or its place, whatever it looks like. Those
// that start with May are for callers to whom a false alarm costs little, and err towards yes.

// IsVariable reports whether a variable or a setting of this name holds a credential.
func IsVariable(name string) bool {
	name = strings.ToLower(name)
	return strings.Contains(name, "secret") || endsIn(name, "key", "token", "password", "passwd", "passphrase", "_pass", "_pwd", "authorization")
}

// IsHeader reports whether an HTTP header is one that services sign in by.
// It is narrower than IsVariable, since Idempotency-Key is none.
func IsHeader(name string) bool {
	return endsIn("-"+strings.ReplaceAll(strings.ToLower(name), "_", "-"),
		"-authorization", "-authentication", "-auth", "-cookie", "-token", "-secret", "-password",
		"-api-key", "-apikey", "-auth-key", "-access-key", "-secret-key", "-subscription-key")
}

// IsParameter reports whether a parameter of a URL is one that services sign in by.
// It is narrower than IsHeader, since page_token is none.
func IsParameter(name string) bool {
	switch strings.ReplaceAll(strings.ToLower(name), "-", "_") {
	case "access_token", "private_token", "job_token", "bearer_token", "oauth_token", "api_key", "apikey", "client_secret":
		return true
	}
	return false
}

func endsIn(name string, endings ...string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

// suggestive are the parts of a name that suggest a credential.
const suggestive = `(?:key|token|secret|passw|pwd|auth|credential|cookie|bearer|header|dsn)`

var (
	suggestiveName = lazyRegexp(`(?i)^[\w-]*` + suggestive + `[\w-]*$`)
	suggestiveText = lazyRegexp(`(?i)` + suggestive + `\w*["']?\s*[=:]|bearer\s|https?://[^/\s@]+@|://[^/\s@]*:[^/\s@]+@`)
	inCommand      = lazyRegexp(`(?:://[^/\s:@]*:|Bearer |(?:KEY|TOKEN|SECRET|PASSWORD)=["']?)([\w%+=~-][\w%+=~!./-]{5,})(?:[@\s"']|$)`)
	signedQuery    = lazyRegexp(`https?://[^\s?]*\?(\S*(?i:sig|token|key)\S*)`)
)

func lazyRegexp(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// MayName reports whether a variable or an option of this name may be for a credential.
func MayName(name string) bool { return suggestiveName().MatchString(name) }

// MayHold reports whether settings give a value to such a name, or hold a URL with a login.
func MayHold(settings string) bool {
	return suggestiveText().MatchString(strings.ReplaceAll(settings, "$PWD", "")) // As in PATH=$PWD:$PATH.
}

// FindInCommands returns the credentials that shell commands spell out: in a URL, after Bearer, or given to a variable.
func FindInCommands(text string) (matches []Match) {
	for _, groups := range inCommand().FindAllStringSubmatchIndex(text, -1) {
		if inURL := text[groups[0]] == ':'; inURL == (text[groups[1]-1] == '@') { // A port is no password.
			matches = append(matches, Match{Start: groups[2], End: groups[3]})
		}
	}
	return matches
}

// FindSignedQueries returns the query of each URL that may carry a signature or a token in it.
func FindSignedQueries(text string) (matches []Match) {
	for _, groups := range signedQuery().FindAllStringSubmatchIndex(text, -1) {
		matches = append(matches, Match{Start: groups[2], End: groups[3]})
	}
	return matches
}
