package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"porta/internal/request"
	"porta/internal/web/ui"
)

func TestEvidenceIsReadOnceWithinItsBounds(t *testing.T) {
	var (
		reads int
		text  string
		fault error
	)
	e := evidence{kept: map[evidenceKey]recording{}, layOut: func(_ context.Context, _ *request.Request, l request.Layout) error {
		reads++
		l.Fact("ref", "main")
		l.Warn("a secret")
		return errors.Join(l.Text(request.Part{Name: "first"}, strings.NewReader(text)), l.Text(request.Part{Name: "last"}, strings.NewReader("the end")), fault)
	}}
	// twice shows a request two times, which must come out the same, and returns how often it was read.
	twice := func(id string) int {
		r, before := &request.Request{ID: id}, reads
		r.HasEvidence = true
		var sheets [2]*sheet
		for i := range sheets {
			sheets[i] = newSheet(r, ui.NewPager(httptest.NewRequest(http.MethodGet, "/", nil)))
			if err := e.show(t.Context(), r, sheets[i]); (err == nil) != (fault == nil) {
				t.Errorf("%s: %v", id, err)
			}
		}
		if found, _ := e.find(r); !reflect.DeepEqual(sheets[0], sheets[1]) || len(sheets[1].Alarms) != 1 || (found.warnings == nil) != (fault != nil) {
			t.Errorf("%s is not shown the same again", id)
		}
		return reads - before
	}
	for _, c := range []struct {
		id, text string
		fault    error
		reads    int
	}{
		{"short", "one\ntwo\n", nil, 1},
		{"long", strings.Repeat("x", maxRecording), nil, 2},
		{"broken", "one\n", errors.New("git failed"), 2},
	} {
		if text, fault = c.text, c.fault; twice(c.id) != c.reads {
			t.Errorf("%s was not read %d times", c.id, c.reads)
		}
	}

	for i := range 10 {
		e.keep(evidenceKey{id: fmt.Sprint(i)}, recording{size: maxRecording})
	}
	total := 0
	for _, kept := range e.kept {
		total += kept.size
	}
	if total > maxRecordings || e.kept[evidenceKey{id: "9"}].size == 0 {
		t.Errorf("%d bytes are kept", total)
	}
}
