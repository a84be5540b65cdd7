package agent

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"os"
	"slices"
	"strings"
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
	if secrets.IsVariable(name) && name != "env_key" && len(value) >= 12 && !strings.HasPrefix(value, "/") {
		r.known = append(append(r.known, value), secrets.InHeader(value)...)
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
	text = secrets.Replace(text, secrets.FindValues(text, r.known...), removed)
	return secrets.Replace(text, r.scan(text), removed)
}

func (r *redactor) scan(text string) []secrets.Match {
	sum := sha256.Sum256([]byte(text))
	hash := hex.EncodeToString(sum[:])
	found, scanned := r.earlier.Found[hash]
	if !scanned && !strings.Contains(text, "\x00") { // A chance match would damage an image.
		found = append(secrets.Find("", []byte(text)), secrets.FindInCommands(text)...)
	}
	r.used.Found[hash] = found
	return found
}

// save keeps this run's scans, if they differ from the last's.
func (r *redactor) save() error {
	if maps.EqualFunc(r.earlier.Found, r.used.Found, slices.Equal) {
		return nil
	}
	return durable.WriteJSON(r.path, r.used)
}
