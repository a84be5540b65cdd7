package web

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"porta/internal/request"
	"porta/internal/web/ui"
)

// sheet is the request.Layout of the web. It keeps every warning, and as much of the rest as is on one page.
type sheet struct {
	Pager  *ui.Pager
	Alarms []string
	// Headers and Bodies are a mail's.
	Headers, Bodies []entry
	Entries         []entry
	// Sections are files, diffs and evidence.
	Sections []entry

	isMail bool
}

type entry struct {
	request.Part
	ui.Excerpt
	Diff   *ui.Diff
	Binary bool
}

func newSheet(r *request.Request, pager *ui.Pager) *sheet {
	return &sheet{Pager: pager, Alarms: slices.Clone(r.Cautions()), isMail: r.IsMail()}
}

func (s *sheet) Warn(text string) { s.Alarms = append(s.Alarms, text) }

func (s *sheet) Fact(name, value string) {
	_ = s.Text(request.Part{Name: name}, strings.NewReader(value)) // Reading from memory cannot fail.
}

func (s *sheet) Text(part request.Part, text io.Reader) (err error) {
	e := entry{Part: part}
	if part.Format == request.Diff {
		e.Diff, err = s.Pager.Diff(text)
		e.Here = e.Diff.Blocks != nil
	} else {
		e.Excerpt, err = s.Pager.Text(text)
	}
	if e.Here {
		s.add(e)
	}
	return err
}

func (s *sheet) Binary(part request.Part) {
	if s.Pager.Place(0) {
		s.add(entry{Part: part, Binary: true})
	}
}

func (s *sheet) add(e entry) {
	switch part := request.MailPartOf(e.Name); {
	case e.File != nil || e.Evidence || e.Format != "":
		s.Sections = append(s.Sections, e)
	case !s.isMail || part == request.NotMail:
		s.Entries = append(s.Entries, e)
	case part == request.Body:
		s.Bodies = append(s.Bodies, e)
	default:
		s.Headers = append(s.Headers, e)
		slices.SortStableFunc(s.Headers, func(a, b entry) int {
			return cmp.Or(cmp.Compare(request.MailPartOf(a.Name), request.MailPartOf(b.Name)), strings.Compare(b.Name, a.Name)) // To, cc, bcc.
		})
	}
}

// HasQuotes reports whether any of the fields is in the agent's words.
func (s *sheet) HasQuotes() bool {
	return slices.ContainsFunc(s.Entries, func(e entry) bool { return e.Quoted })
}

type commit struct{ ID, Byline, Subject string }

// Commits reads an entry in the format request.Commits. The rest of a long line is all subject.
func (e entry) Commits() (commits []commit) {
	for line := range strings.Lines(e.Text) {
		c := commit{Subject: strings.TrimSuffix(line, "\n")}
		head, subject, whole := strings.Cut(c.Subject, "> ") // Git takes these marks out of a name and an address.
		if id, byline, named := strings.Cut(head, " "); whole && named && strings.Trim(id, "0123456789abcdef") == "" {
			c = commit{id, byline + ">", subject}
		}
		commits = append(commits, c)
	}
	return commits
}

// IsPhrase reports whether it is whole, and has several words: so it is no ref or id.
func (e entry) IsPhrase() bool { return !e.Before && !e.After && strings.Contains(e.Text, " ") }
