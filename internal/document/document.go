// Package document turns a file, as someone saved it, into the text that is approved and searched.
package document

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"

	"porta/internal/hint"
	"porta/internal/render"
)

// Limits on one document.
const (
	MaxBytes       = 4 << 20
	maxName        = 255
	maxFrontMatter = 16 << 10
)

// Document is what a file says.
type Document struct {
	// Text is all that search can ever return of it, with headings marked as in Markdown.
	Text string
	// Hidden is what the file holds that a browser may not show.
	Hidden []string
}

// ErrKind says that a name's extension is not one of a document.
var ErrKind = errors.New("it is not Markdown, text or HTML")

type reader func(source string) (Document, error)

func readerOf(name string) reader {
	switch strings.ToLower(path.Ext(name)) {
	case ".md", ".markdown", ".mdx":
		return readMarkdown
	case ".txt", ".text":
		return func(source string) (Document, error) { return Document{Text: titled(cutFrontMatter(source))}, nil }
	case ".html", ".htm", ".xhtml":
		return readHTML
	}
	return nil
}

// CheckName fails unless name can be a document's.
func CheckName(name string) error {
	switch {
	case readerOf(name) == nil:
		return hint.With(ErrKind, "a document's name ends in .md, .txt or .html")
	case !fs.ValidPath(name) || len(name) > maxName || render.Line(name) != name:
		return hint.With(errors.New("its name is not a plain relative path"), "use up to %d bytes of visible characters, such as guides/wifi.md", maxName)
	}
	return nil
}

// Read reads a file's bytes as its name's extension says.
func Read(name string, data []byte) (Document, error) {
	switch err := CheckName(name); {
	case err != nil:
		return Document{}, err
	case len(data) > MaxBytes:
		return Document{}, hint.With(fmt.Errorf("it is over the limit of %d MiB", MaxBytes>>20), "split it into several documents")
	case !utf8.Valid(data) || bytes.ContainsRune(data, 0):
		return Document{}, hint.With(errors.New("it is not UTF-8 text"), "save it again with the encoding UTF-8")
	}
	source := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(data), "\ufeff"))
	return readerOf(name)(source)
}

func readMarkdown(source string) (Document, error) {
	title, body := cutFrontMatter(source)
	return Document{Text: titled(title, body), Hidden: hiddenInMarkdown(body)}, nil
}

// cutFrontMatter takes off a leading table of YAML or TOML. Text between two rules is no table, and stays.
func cutFrontMatter(source string) (title, body string) {
	fence, rest, _ := strings.Cut(strings.TrimLeft(source, "\n")+"\n", "\n")
	fence = strings.TrimSpace(fence)
	unmarshal := map[string]func([]byte, any) error{"---": yaml.Unmarshal, "+++": toml.Unmarshal}[fence]
	if unmarshal == nil {
		return "", source
	}
	matter, body, closed := strings.Cut("\n"+rest, "\n"+fence)
	var keys map[string]any
	if !closed || len(matter) > maxFrontMatter || unmarshal([]byte(matter), &keys) != nil || len(keys) == 0 && strings.TrimSpace(matter) != "" {
		return "", source
	}
	if keys["title"] != nil {
		title = fmt.Sprint(keys["title"])
	}
	return title, body
}

// titled makes a title the text's first heading, so that it is approved with the rest.
func titled(title, body string) string {
	title = strings.Join(strings.Fields(title), " ")
	if body = strings.TrimSpace(body); body != "" {
		body += "\n"
	}
	if title == "" || body == "" || strings.HasPrefix(body, "# "+title+"\n") {
		return body
	}
	return "# " + title + "\n\n" + body
}
