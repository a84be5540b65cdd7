package command

import (
	"testing"

	"porta/internal/config"
	"porta/internal/request"
	"porta/internal/template"
)

func TestAValueAddsNoHeaderOrRecipient(t *testing.T) {
	for _, c := range []struct {
		stdin           template.Template
		passes, refused string
	}{
		{"Subject: {args.x}\n\n", "Re: two, words", "Hello\nBcc: a@example.com"},
		{"To: a@example.com\n{args.x}\n\n", "Hello", "Bcc: b@example.com"},
		{"To: a@example.com\n{args.x}\n\n", "Hello", " , b@example.com"},
		{"{args.x}\nTo: a@example.com\n\n", "Hello", "Bcc: b@example.com"},
		{"Subject: x\r\nBCC: a@example.com,\r\n {args.x}\r\n\r\n", "b@example.com", "b@example.org,c@example.com"},
		{stdin: "To: a@example.com\r\n\r\n{args.x}", passes: "Bcc: b@example.com\nin the body"},
		{stdin: "note: {args.x}", passes: "no mail,\nso: anything"},
	} {
		describe := func(value string) error {
			_, err := Backend{Tool: config.Tool{Command: []string{"cat"}, Stdin: c.stdin}}.Describe(request.Call{Values: map[string]any{"x": value}})
			return err
		}
		if err := describe(c.passes); err != nil {
			t.Errorf("%q with %q: %v", c.stdin, c.passes, err)
		}
		if c.refused != "" && describe(c.refused) == nil {
			t.Errorf("%q takes %q", c.stdin, c.refused)
		}
	}
}
