package sign

import (
	"bytes"
	"errors"
	"regexp"
	"sync"
)

// maxCommit bounds what is signed.
const maxCommit = 1 << 20

// commit matches an unsigned commit object up to its message, with only the headers that git writes.
var commit = sync.OnceValue(func() *regexp.Regexp {
	const (
		id     = `(?:[0-9a-f]{40}|[0-9a-f]{64})`
		person = `[^<>\n]* <[^<>\n]*> \d+ [+-]\d{4}`
	)
	return regexp.MustCompile(`\Atree ` + id + `\n(?:parent ` + id + `\n)*author ` + person + `\ncommitter ` + person + `\n` +
		`(?:encoding [\w.:-]+\n)?(?:mergetag object ` + id + `\n(?: [^\n]*\n)+)*\n`)
})

// check refuses all but a commit. No tag, push certificate or login begins as one does.
func check(payload []byte) error {
	if len(payload) > maxCommit {
		return errors.New("a commit to be signed can be at most 1 MiB")
	}
	if !commit().Match(payload) || bytes.IndexByte(payload, 0) >= 0 {
		return errors.New("only a well-formed commit can be signed inside a run")
	}
	return nil
}
