package main

import (
	"os"
	"strings"
	"testing"
)

const recorded = `goos: linux
BenchmarkCommands/guard-2   	       1	        13.00 aged-ms	         5.500 fresh-ms	         6.000 peer-ms
--- FAIL: BenchmarkCommands/call
    commands_test.go:90: it failed
BenchmarkCommands/log+--account+A-4321,+at+once-2   	       1	      1234.5 aged-ms	         9.000 fresh-ms	         6.000 peer-ms
FAIL
`

func TestRewritingKeepsProseAndUnmeasuredRows(t *testing.T) {
	const page = "Above.\n<!-- bench: commands -->\n| Path | porta | Must |\n|---|---|---|\n| `porta guard` | old | |\n| `porta call` | kept | ≤ 3 |\n<!-- /bench -->\nBelow.\n"
	want := strings.ReplaceAll(`Above.
<!-- bench: commands -->

| Path | porta | Beside | Ratio | Must | Aim |
|---|---|---|---|---|---|
| 'porta guard' | 5.5 / 13 ms | bubblewrap, 6 ms | 0.917 / 2.17 | ≤ 2, **missed** | ≤ 1 |
| 'porta log --account A-4321', at once | 9 / 1,235 ms | bubblewrap, 6 ms | 1.5 / 206 |  |  |
| 'porta call' | kept |  |  | ≤ 3 |  |

<!-- /bench -->
Below.
`, "'", "`")
	got, err := rewrite(page, "commands", tableOf(commandRows(parse(recorded))))
	if err != nil || got != want {
		t.Errorf("%v\n%s", err, got)
	}
	if _, err := rewrite(page, "routes", nil); err == nil {
		t.Error("a section without markers was accepted")
	}
}

func TestThePageHasEverySectionAsItWouldBeWritten(t *testing.T) {
	page, err := os.ReadFile("../../../" + pagePath)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range sections() {
		if got, err := rewrite(string(page), s.name, tableOf(s.rows(nil))); err != nil || got != string(page) {
			t.Errorf("with nothing measured, %s changes the page: %v", s.name, err)
		}
	}
}

func TestTheLongLogIsWrittenOnce(t *testing.T) {
	var shared []string
	for _, r := range plan(sections(), false) {
		if r.slow {
			t.Errorf("%s runs unasked", r.pattern)
		} else if r.longLog {
			shared = append(shared, r.pattern)
		}
	}
	if len(shared) != 1 || !strings.Contains(shared[0], "|") {
		t.Errorf("it is written for %q", shared)
	}
}
