package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"porta/internal/snapshot"
)

func TestNetChanges(t *testing.T) {
	for runs, want := range map[string]string{
		"added a; modified a":         "added a",
		"added a; deleted a":          "",
		"added a; moved b a":          "added b",
		"deleted a; added a":          "modified a",
		"modified a; deleted a":       "deleted a",
		"moved b a; moved c b":        "moved a -> c",
		"moved b a; modified b":       "moved a -> b",
		"moved b a; moved a b":        "",
		"moved b a; deleted b":        "deleted a",
		"modified b; modified a":      "modified a modified b",
		"added a; deleted a; added a": "added a",
	} {
		net := netChanges{at: map[string]int{}}
		for run := range strings.SplitSeq(runs, "; ") {
			words := append(strings.Fields(run), "")
			net.add("run", []File{{Change: snapshot.Op(words[0]), Path: words[1], From: words[2]}})
		}
		if got := strings.Join(strings.Fields(strings.Join(each(net.list()), " ")), " "); got != want {
			t.Errorf("%s: got %q, want %q", runs, got, want)
		}
	}
}

func TestALargeLossDoesNotCrowdOutASmallOne(t *testing.T) {
	losses := []Loss{{Path: ".env.local"}, {Path: "../build/a"}, {Path: "docs/a"}, {Path: "docs/b"}}
	for i := range 2000 {
		losses = append(losses, Loss{Path: fmt.Sprint("node_modules/", i)})
	}
	want := []string{"node_modules/ (2,000 files)", ".env.local", "../build/a", "docs/a", "docs/b"}
	if got := lostNames(losses, 10); !slices.Equal(got, want) {
		t.Fatalf("got %.200q", got)
	}
}

func TestParseSince(t *testing.T) {
	now := time.Date(2027, 3, 2, 8, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"12h": "2027-03-01 20:00", "2d": "2027-02-28 08:00", "22:00": "2027-03-01 22:00", "07:30": "2027-03-02 07:30",
		"2027-03-01": "2027-03-01 00:00", "2027-03-01 21:15": "2027-03-01 21:15", "2027-03-01T21:15:00Z": "2027-03-01 22:15",
		"none": "", "-1h": "", "": "", "25:00": "",
	} {
		at, err := ParseSince(text, now)
		if got := at.In(now.Location()).Format(minutes); (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%q: got %s, %v", text, got, err)
		}
	}
}
