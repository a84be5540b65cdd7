package agent

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"porta/internal/durable"
	"porta/internal/secrets"
)

const removed = "[secret removed by porta]"

// A redactor takes secrets out of the owner's settings and instructions: those
// it has learnt, and whatever else looks like one.
type redactor struct {
	known []string

	// Scanning is slow and these texts rarely change, so results are kept in a file.
	path          string
	earlier, used scans
}

// scans holds what one build of porta found, by the hash of the text.
type scans struct {
	Build time.Time
	Found map[string][]secrets.Match
}

func newRedactor(path string) *redactor {
	r := &redactor{path: path, used: scans{Found: map[string][]secrets.Match{}}}
	if self, err := os.Executable(); err == nil {
		if info, err := os.Stat(self); err == nil {
			r.used.Build = info.ModTime()
		}
	}
	if earlier, _, err := durable.ReadJSON[scans](path); err == nil && earlier.Build.Equal(r.used.Build) {
		r.earlier = earlier
	}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		r.learn(name, value)
	}
	return r
}

// learn takes value for a secret if its name says so, and it is no word, number or path.
func (r *redactor) learn(name, value string) {
	named := matches([]string{"*key", "*token", "*secret*", "*password", "*passwd", "authorization"}, strings.ToLower(name))
	if named && name != "env_key" && len(value) >= 12 && !strings.HasPrefix(value, "/") {
		r.known = append(r.known, strings.TrimPrefix(value, "Bearer "))
	}
}

func (r *redactor) learnAll(settings table) {
	for name, value := range settings {
		r.learn(name, settings.text(name))
		if below, ok := value.(map[string]any); ok {
			r.learnAll(below)
		}
	}
}

func (r *redactor) redact(text string) string {
	for _, secret := range r.known {
		text = strings.ReplaceAll(text, secret, removed)
	}
	var out strings.Builder
	done := 0
	for _, m := range r.scan(text) {
		if m.Start >= done {
			out.WriteString(text[done:m.Start] + removed)
		}
		done = max(done, m.End)
	}
	return out.String() + text[done:]
}

func (r *redactor) scan(text string) []secrets.Match {
	sum := sha256.Sum256([]byte(text))
	hash := hex.EncodeToString(sum[:])
	found, scanned := r.earlier.Found[hash]
	if !scanned && !strings.Contains(text, "\x00") { // A chance match would damage an image.
		found = findSecrets(text)
	}
	r.used.Found[hash] = found
	return found
}

// spelledOut matches a secret of any shape by where it stands in a command, as
// in a saved permission rule: in a URL, after Bearer, or given to a variable.
var spelledOut = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:://[^/\s:@]*:|Bearer |(?:KEY|TOKEN|SECRET|PASSWORD)=["']?)([\w%+=~-][\w%+=~!./-]{5,})(?:[@\s"']|$)`)
})

func findSecrets(text string) []secrets.Match {
	found := secrets.Find("", []byte(text))
	for _, groups := range spelledOut().FindAllStringSubmatchIndex(text, -1) {
		if inURL := text[groups[0]] == ':'; inURL == (text[groups[1]-1] == '@') { // A port is no password.
			found = append(found, secrets.Match{Start: groups[2], End: groups[3]})
		}
	}
	slices.SortFunc(found, func(a, b secrets.Match) int { return a.Start - b.Start })
	return found
}

// save keeps this run's scans, if they differ from the last's.
func (r *redactor) save() error {
	if maps.EqualFunc(r.earlier.Found, r.used.Found, slices.Equal) {
		return nil
	}
	return durable.WriteJSON(r.path, r.used)
}
