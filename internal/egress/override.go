package egress

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"

	"porta/internal/secrets"
)

// checkEnvelope refuses headers and parameters by which a server would take a
// request for another than the one judged, or as somebody else's.
func checkEnvelope(r *http.Request) error {
	for name := range r.Header {
		switch strings.ReplaceAll(strings.ToLower(name), "_", "-") {
		case "x-http-method-override", "x-http-method", "x-method-override":
			return refuse("its %s header would change its method", name)
		case "x-original-url", "x-rewrite-url", "x-forwarded-host", "x-host", "forwarded":
			return refuse("its %s header could change its destination", name)
		}
	}
	for parameter := range strings.FieldsFuncSeq(r.URL.RawQuery, func(r rune) bool { return r == '&' || r == ';' }) {
		name, _, _ := strings.Cut(parameter, "=")
		if isOverride([]byte(name)) {
			return errOverride()
		}
		if name, _ := url.QueryUnescape(name); secrets.IsParameter(name) {
			return refuse("its parameter %s is a credential, and only a placeholder in a header is accepted", name)
		}
	}
	return nil
}

func errOverride() error { return refuse("its _method parameter would change its method") }

// longestOverride is the length of the longest name below, with every letter escaped as in JSON.
const longestOverride = len(`\u0000`) * len("x-http-method-override")

// isOverride reports whether a parameter's name, escaped as in a URL or in JSON, overrides the method.
func isOverride(escaped []byte) bool {
	if len(escaped) < len("_method") || len(escaped) > longestOverride || !strings.ContainsRune(`_%\xX$`, rune(escaped[0])) {
		return false
	}
	name, _ := url.QueryUnescape(string(escaped))
	if bytes.Contains(escaped, []byte(`\u`)) && json.Unmarshal([]byte(`"`+name+`"`), &name) != nil {
		return false
	}
	return strings.EqualFold(name, "_method") || strings.EqualFold(name, "x-http-method-override") || name == "$httpMethod"
}

// mayOverride reports whether web frameworks look for parameters in the request's body.
func mayOverride(r *http.Request) bool {
	kind := strings.ToLower(strings.Join(r.Header.Values("Content-Type"), ","))
	return r.Method == http.MethodPost &&
		(kind == "" || strings.Contains(kind, "form") || strings.Contains(kind, "multipart") || strings.Contains(kind, "json"))
}

// An overrideWatch breaks off a body before it has passed on the name of a
// parameter that overrides the method. It splits forms, multipart and JSON
// alike at their punctuation, so that a body of any size can stream.
type overrideWatch struct {
	body io.Reader
	word []byte // the unfinished one from earlier reads
}

var punctuation = [256]bool{'&': true, ';': true, '=': true, '"': true, '\r': true, '\n': true}

func (w *overrideWatch) Read(p []byte) (int, error) {
	n, err := w.body.Read(p)
	if w.finds(p[:n]) {
		return 0, errOverride()
	}
	return n, err
}

func (w *overrideWatch) finds(text []byte) bool {
	start := 0
	for i, b := range text {
		if !punctuation[b] {
			continue
		}
		word := text[start:i]
		if start == 0 {
			word, w.word = append(w.word, word[:min(len(word), longestOverride+1)]...), w.word[:0]
		}
		if isOverride(bytes.TrimLeft(word, " ")) {
			return true
		}
		start = i + 1
	}
	rest := text[start:]
	w.word = append(w.word, rest[:min(len(rest), longestOverride+1-len(w.word))]...)
	return false
}
