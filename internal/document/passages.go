package document

import (
	"cmp"
	"path"
	"strings"
	"unicode/utf8"

	"porta/internal/render"
)

const (
	// MaxPassage is the length in bytes of the longest passage.
	MaxPassage = 1600
	maxHeading = 160
)

// Passage is a stretch of a document's text, word for word, that lies within one section.
type Passage struct {
	Heading string
	Text    string
}

// Split returns a text's title and its passages. A text that opens with no heading is known by its file's name.
func Split(name, text string) (title string, passages []Passage) {
	for i, s := range sections(text) {
		if i == 0 {
			title = s.title
		}
		for rest := strings.TrimSpace(text[s.start:s.end]); rest != ""; {
			end := passageEnd(rest)
			passages = append(passages, Passage{s.heading, strings.TrimSpace(rest[:end])})
			rest = strings.TrimSpace(rest[end:])
		}
	}
	return cmp.Or(title, strings.TrimSuffix(path.Base(name), path.Ext(name))), passages
}

// A section is some headings, of which title is the first and heading the last, and the text up to the next.
type section struct {
	title, heading string
	start, end     int
}

func sections(text string) []section {
	all := []section{{}}
	var fence string
	hasBody := false
	for at := 0; at < len(text); {
		line, _, _ := strings.Cut(text[at:], "\n")
		heading, length := headingAt(text[at:])
		switch bare := strings.TrimSpace(line); {
		case fence != "" && strings.HasPrefix(bare, fence):
			fence, heading = "", ""
		case fence != "":
			heading = ""
		case strings.HasPrefix(bare, "```") && strings.Count(bare, "```") == 1 || strings.HasPrefix(bare, "~~~"):
			fence, heading = bare[:3], ""
		}
		if heading == "" {
			hasBody, length = hasBody || strings.TrimSpace(line) != "", len(line)
		} else {
			if hasBody {
				all, hasBody = append(all, section{start: at}), false
			}
			last := &all[len(all)-1]
			last.heading = render.Excerpt(heading, maxHeading)
			last.title = cmp.Or(last.title, last.heading)
		}
		at = min(at+length+1, len(text))
		all[len(all)-1].end = at
	}
	return all
}

// headingAt returns the heading that text starts with, marked by # or underlined, and its length as written.
func headingAt(text string) (heading string, length int) {
	line, rest, _ := strings.Cut(text, "\n")
	if name := strings.TrimLeft(line, "#"); name != line && strings.TrimLeft(name, " \t") != name {
		return strings.TrimSpace(name), len(line)
	}
	below, _, _ := strings.Cut(rest, "\n")
	if rule := strings.TrimSpace(below); len(rule) >= 3 && (strings.Trim(rule, "=") == "" || strings.Trim(rule, "-") == "") {
		return strings.TrimSpace(line), len(line) + 1 + len(below)
	}
	return "", 0
}

// passageEnd returns the best place to end text's first passage: after a paragraph, else a sentence, a line or a word.
func passageEnd(text string) int {
	if len(text) <= MaxPassage {
		return len(text)
	}
	const shortest = MaxPassage / 4
	longest := min(MaxPassage, len(text)-shortest) // What is left must stand by itself too.
	for _, mark := range []string{"\n\n", ".\n", ". ", "\n", " "} {
		if i := strings.LastIndex(text[shortest:longest], mark); i >= 0 {
			return shortest + i + len(mark)
		}
	}
	for !utf8.RuneStart(text[longest]) {
		longest--
	}
	return longest
}
