package history

import (
	"strconv"
	"strings"
	"time"
)

// timeInReflog is the precision of a reflog's times.
const timeInReflog = time.Second

// A headMove is a line of a reflog: "OLD NEW NAME <ADDRESS> TIME ZONE\tACTION: DETAIL".
type headMove struct {
	commit         string
	at             time.Time
	action, detail string
}

func parseHeadMove(line string) (move headMove, ok bool) {
	head, message, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
	fields := strings.Fields(head)
	if len(fields) < 4 {
		return move, false
	}
	seconds, err := strconv.ParseInt(fields[len(fields)-2], 10, 64)
	move.commit, move.at = fields[1], time.Unix(seconds, 0)
	move.action, move.detail, _ = strings.Cut(message, ": ")
	return move, err == nil
}

func (m headMove) makesCommit() bool {
	verb, _, _ := strings.Cut(m.action, " ")
	switch verb {
	case "commit", "cherry-pick", "revert", "am":
		return true
	case "merge", "pull", "rebase":
		return m.detail != "Fast-forward" && m.detail != "fast-forward" &&
			!strings.HasSuffix(m.action, "(start)") && !strings.HasSuffix(m.action, "(finish)") && !strings.HasSuffix(m.action, "(abort)")
	}
	return false
}

// branches returns the refs between which a checkout moved.
func (m headMove) branches() []string {
	var from, to string
	if rest, ok := strings.CutPrefix(m.detail, "moving from "); ok && m.action == "checkout" {
		from, to, _ = strings.Cut(rest, " to ")
		return []string{"refs/heads/" + from, "refs/heads/" + to}
	}
	return nil
}
