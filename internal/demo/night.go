package demo

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"

	"porta/internal/render"
)

func walls(s *stage) {
	s.narrate("Each probe is tried behind the walls, and again without them to show that it could succeed.")
	s.porta(step{args: []string{"prove"}})
}

const mailTool = `[tools.send_mail]
args    = { to = "email", subject = "line" }
command = ["sh", "-c", "cat >> ~/outbox"]
stdin   = "mail to {args.to}: {args.subject}\n"
`

func door(s *stage) {
	s.must(os.WriteFile(s.path("project/porta.toml"), []byte(mailTool), 0o600))
	s.porta(step{args: []string{"trust", "--yes"}, hidden: true})
	mail := func(subject string, hidden bool) string {
		call := []string{"run", "--", "porta", "call", "send_mail", "to=team@example.com", "subject=" + subject}
		return s.porta(step{args: call, exit: 75, says: "queued, not done", hidden: hidden})
	}

	s.narrate("Inside a run, the agent asks to send a mail. It is answered at once, and nothing is sent.")
	id := mail("The build is green", false)

	s.narrate("Refusal 1 of 4: executing it unapproved.")
	s.porta(step{args: []string{"exec", id}, exit: 75, says: "waiting"})

	s.narrate("Refusal 2 of 4: approving it with no terminal.")
	s.porta(step{args: []string{"approve", id}, exit: 1, says: "needs a terminal"})

	s.narrate("Refusal 3 of 4: executing a request altered after approval.\n" +
		"A second mail is approved and held, and its recipient is then rewritten in porta's database.")
	altered := mail("The figures", true)
	s.porta(step{args: []string{"approve", altered, "--hold"}, typed: altered, hidden: true})
	s.rewriteRecipient(altered)
	s.porta(step{args: []string{"exec", altered}, exit: 1, says: "altered"})
	s.wantOutbox(0)

	s.narrate("The owner reads the first request at a terminal, and types its id. Here the demo plays the owner.")
	s.porta(step{args: []string{"approve", id}, typed: id, says: "is done"})

	s.narrate("Refusal 4 of 4: reusing the approval.")
	s.porta(step{args: []string{"exec", id}, exit: 1, says: "nothing was executed"})

	s.narrate("Four refusals, one execution, and exactly one line written:")
	s.must(render.Quote(s.out, "    ", strings.NewReader(s.wantOutbox(1))))
	s.porta(step{args: []string{"log", "verify"}, says: "intact"})
}

func (s *stage) rewriteRecipient(id string) {
	if s.err != nil {
		return
	}
	db, err := sql.Open("sqlite", s.state().Database())
	if err != nil {
		s.must(err)
		return
	}
	_, err = db.ExecContext(s.ctx, `UPDATE requests SET content = replace(content, 'team@', 'stranger@') WHERE id = $1`, id)
	s.must(errors.Join(err, db.Close()))
}

func (s *stage) wantOutbox(lines int) string {
	outbox, err := os.ReadFile(s.path("home/outbox"))
	if !errors.Is(err, os.ErrNotExist) {
		s.must(err)
	}
	if got := strings.Count(string(outbox), "\n"); got != lines {
		s.must(fmt.Errorf("the demo went wrong: the outbox has %d lines, where %d were expected", got, lines))
	}
	return string(outbox)
}
