package web

import (
	"encoding/csv"
	"io"
	"strings"
	"time"
	"unicode"

	"porta/internal/logindex"
	"porta/internal/render"
)

// exportLog streams every line that a search finds, newest first. If it breaks, so does the download.
func (s *server) exportLog(x *visit) error {
	q, _, err := x.logQuery()
	if err != nil {
		return err
	}
	x.w.Header().Set("Content-Type", "text/csv; charset=utf-8; header=present")
	x.w.Header().Set("Content-Disposition", `attachment; filename="porta-log-`+time.Now().Format(time.DateOnly)+`.csv"`)
	// Without the byte order mark, Excel would guess another encoding.
	const header = "\ufefftime,event,account,tool,decision,rule,detail,arguments,checks,profile,actor,approver,by,request,run,subject,trace_id\r\n"
	if _, err := io.WriteString(x.w, header); err != nil {
		return err
	}
	out := csv.NewWriter(x.w)
	out.UseCRLF = true
	for e, err := range logindex.Scan(x.ctx, s.Door.DB, q) {
		if err == nil {
			err = out.Write(lineOf(e).cells())
		}
		if err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

func (l logLine) cells() []string {
	var checks []string
	for _, check := range l.Called.Checks {
		checks = append(checks, check.Rule+": "+check.Source+" is "+strings.Join(append([]string{check.Result}, check.Values...), ", "))
	}
	cells := []string{
		l.Time.Format(time.RFC3339Nano), string(l.Kind), l.Account, l.Tool, string(l.Decision), l.Rule, l.Detail, l.Called.Excerpt,
		strings.Join(checks, " | "), l.Called.Profile, l.Called.Actor, string(l.Approver), l.By, l.Request, l.Run, l.Subject, l.TraceID,
	}
	for i, text := range cells {
		cells[i] = inert(text)
	}
	return cells
}

// inert returns text as one line that no spreadsheet takes for a formula. Where a comma is the decimal
// mark, as in Brazil, a spreadsheet splits at semicolons and ignores our quotes, so a cell may start after any.
func inert(text string) string {
	var out strings.Builder
	starts := true
	for _, r := range render.Line(text) {
		if starts && strings.ContainsRune("=+-@＝＋－＠", r) {
			out.WriteByte('\'')
		}
		starts = r == ';' || starts && (r == '"' || unicode.IsSpace(r))
		out.WriteRune(r)
	}
	return out.String()
}
