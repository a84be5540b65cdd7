package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// A row is one path, measured. Its bounds hold for the ratio or, if it has no peer, for porta's own figures.
type row struct {
	path string
	// porta is one figure, or several that the path tells apart.
	porta     []float64
	unit      string
	peer      string
	beside    float64
	must, aim bound
}

func figures(path, unit string, porta ...float64) row {
	return row{path: path, porta: porta, unit: unit}
}

func (r row) against(peer string, beside float64) row {
	r.peer, r.beside = peer, beside
	return r
}

func (r row) within(must, aim bound) row {
	r.must, r.aim = must, aim
	return r
}

// A bound is a most or a least. Zero is none.
type bound struct {
	limit float64
	least bool
}

func most(limit float64) bound  { return bound{limit, false} }
func least(limit float64) bound { return bound{limit, true} }

var none bound

func (b bound) missedBy(figure float64) bool {
	return b != none && (b.least && figure < b.limit || !b.least && figure > b.limit)
}

func (b bound) String() string {
	switch {
	case b == none:
		return ""
	case b.least:
		return fmt.Sprint("≥ ", b.limit)
	}
	return fmt.Sprint("≤ ", b.limit)
}

var columns = cells{"Path", "porta", "Beside", "Ratio", "Must", "Aim"}

type cells [6]string

func (r row) cells() cells {
	judged, beside, ratio := r.porta, "", ""
	if r.peer != "" {
		judged = nil
		for _, figure := range r.porta {
			judged = append(judged, figure/r.beside)
		}
		beside, ratio = r.peer+", "+amount(r.unit, r.beside), amount("", judged...)
	}
	must := r.must.String()
	if slices.ContainsFunc(judged, r.must.missedBy) {
		must += ", **missed**"
	}
	return cells{r.path, amount(r.unit, r.porta...), beside, ratio, must, r.aim.String()}
}

// amount gives three digits of each figure, or all those before its point.
func amount(unit string, figures ...float64) string {
	texts := make([]string, len(figures))
	for i, figure := range figures {
		if texts[i] = strconv.FormatFloat(figure, 'g', 3, 64); figure >= 100 {
			texts[i] = humanize.Comma(int64(math.Round(figure)))
		}
	}
	return strings.TrimSpace(strings.Join(texts, " / ") + " " + unit)
}

type table []cells

// tableOf leaves out the rows that were not measured.
func tableOf(rows []row) (t table) {
	for _, r := range rows {
		if !slices.ContainsFunc(r.porta, math.IsNaN) && !math.IsNaN(r.beside) {
			t = append(t, r.cells())
		}
	}
	return t
}

// String writes Markdown, without the columns that are empty throughout.
func (t table) String() string {
	if len(t) == 0 {
		return ""
	}
	var used []int
	for i := range columns {
		if slices.ContainsFunc(t, func(c cells) bool { return c[i] != "" }) {
			used = append(used, i)
		}
	}
	var text strings.Builder
	for n, c := range append(table{columns}, t...) {
		for _, i := range used {
			text.WriteString("| " + c[i] + " ")
		}
		if text.WriteString("|\n"); n == 0 {
			text.WriteString(strings.Repeat("|---", len(used)) + "|\n")
		}
	}
	return text.String()
}

// readTable is the inverse of String.
func readTable(text string) (t table) {
	var header []string
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, "| ") {
			continue
		}
		texts := strings.Split(strings.Trim(strings.TrimSpace(line), "|"), "|")
		if header == nil {
			header = texts
			continue
		}
		var c cells
		for i, text := range texts[:min(len(texts), len(header))] {
			if column := slices.Index(columns[:], strings.TrimSpace(header[i])); column >= 0 {
				c[column] = strings.TrimSpace(text)
			}
		}
		t = append(t, c)
	}
	return t
}

// with returns t with newer rows in place of those for the same paths. One for a new path follows the row that it followed.
func (t table) with(newer table) table {
	next := 0
	for _, c := range newer {
		if i := slices.IndexFunc(t, func(old cells) bool { return old[0] == c[0] }); i >= 0 {
			t[i], next = c, i+1
		} else {
			t, next = slices.Insert(t, next, c), next+1
		}
	}
	return t
}

// rewrite puts newer rows into the table between a section's markers, and changes nothing else of the page.
func rewrite(page, section string, newer table) (string, error) {
	begin, end := "<!-- bench: "+section+" -->\n", "<!-- /bench -->\n"
	before, rest, _ := strings.Cut(page, begin)
	old, after, found := strings.Cut(rest, end)
	if !found {
		return page, fmt.Errorf("%s lacks the markers %q and %q", pagePath, begin, end)
	}
	return before + begin + "\n" + readTable(old).with(newer).String() + "\n" + end + after, nil
}
