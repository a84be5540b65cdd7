package web

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"porta/internal/audit"
	"porta/internal/library"
	"porta/internal/logindex"
	"porta/internal/policy"
	"porta/internal/signin"
	"porta/internal/store"
	"porta/internal/web/ui"
)

// onDesk is how many rows each of the desk's lists has.
const onDesk = 6

func (s *server) deskRoutes() []route {
	return []route{
		{"GET /desk", s.showDesk},
		{"GET /log", forWatcher(s.showLog)},
		{"GET /log.csv", forWatcher(s.exportLog)},
	}
}

func forWatcher(serve func(*visit) error) func(*visit) error {
	return func(x *visit) error {
		if !x.viewer.MayWatch() {
			return notInRole()
		}
		return serve(x)
	}
}

func notInRole() error {
	return ui.Refuse(http.StatusForbidden, ui.Msg("Your role does not include this page."))
}

// hasDesk reports whether any part of the desk is a viewer's to see.
func hasDesk(v *signin.Viewer) bool { return v.MayWatch() || len(v.Collections()) > 0 }

// logScope is the part of the log that the viewer may read.
func (x *visit) logScope() logindex.Scope {
	return logindex.Scope{Workspace: x.viewer.Workspace(), Desk: !x.viewer.IsOwner()}
}

type deskPage struct {
	// Watches says that the viewer sees what comes from the log.
	Watches          bool
	Days             int
	Coverage         logindex.Coverage
	Refusals, Tokens ui.Chart
	Alerts           []logLine
	// Library says that the viewer has a part in some collection.
	Library bool
	Waiting few[summary]
	Ageing  few[library.Entry]
}

func (s *server) showDesk(x *visit) error {
	if !hasDesk(x.viewer) {
		return notInRole()
	}
	var page deskPage
	if err := errors.Join(s.addWatch(x, &page), s.addDocuments(x, &page)); err != nil {
		return err
	}
	return x.show("desk", page)
}

func (s *server) addWatch(x *visit, page *deskPage) (err error) {
	if page.Watches = x.viewer.MayWatch(); !page.Watches {
		return nil
	}
	page.Days = max(1, map[string]int{"7": 7, "30": 30}[x.r.FormValue("days")])
	if page.Coverage, err = s.log.Refresh(x.ctx); err != nil {
		return err
	}
	p := periodsOf(time.Now(), page.Days, ui.Language(x.r))
	page.Refusals = p.chart(ui.Msg("Refusals"), "bad", s.log.Count(x.logScope(), refusals, p.edges))
	tokens, err := s.tokensIn(x, p)
	if err != nil {
		return err
	}
	page.Tokens = p.chart(ui.Msg("Tokens"), "", tokens)

	alerts, err := s.log.Search(x.ctx, logindex.Query{Scope: x.logScope(), Kinds: []audit.Kind{audit.AlertFired}}, logindex.Position{}, onDesk)
	page.Alerts = logLines(alerts.Events)
	return err
}

func (s *server) tokensIn(x *visit, p periods) ([]int64, error) {
	sources, tokens := []store.TokenSource{store.ByConversations}, make([]int64, len(p.edges)-1)
	if x.viewer.IsOwner() {
		sources = append(sources, store.ByRuns)
	}
	for _, source := range sources {
		for use, err := range s.Door.DB.TokenUse(x.ctx, source, p.edges[0]) {
			if err != nil {
				return nil, err
			}
			if after := slices.IndexFunc(p.edges, use.Hour.Before); after > 0 {
				tokens[after-1] += use.Tokens
			}
		}
	}
	return tokens, nil
}

func (s *server) addDocuments(x *visit, page *deskPage) error {
	collections := x.viewer.Collections()
	if page.Library = len(collections) > 0; !page.Library {
		return nil
	}
	ageing, total, err := library.New(s.Door.DB, s.Config()).Ageing(x.ctx, collections, onDesk)
	if err != nil {
		return err
	}
	page.Ageing = few[library.Entry]{ageing, int(total) - len(ageing)}

	in := store.Inbox{Workspace: x.viewer.Workspace(), Approvers: []policy.Approver{}}
	for _, collection := range collections {
		if owners := library.OwnersOf(collection); x.viewer.IsOwner() || slices.Contains(x.viewer.Approvers(), owners) {
			in.Approvers = append(in.Approvers, owners)
		}
	}
	page.Waiting, err = s.waitingIn(x, in)
	return err
}

// periods is the hours or the days of a chart, each from one edge to the next.
type periods struct {
	edges  []time.Time
	layout string
}

// periodsOf returns the hours of one day, or the days of several, of which the last holds now.
func periodsOf(now time.Time, days int, language string) (p periods) {
	if p.layout = "Jan 2"; language == ui.Portuguese {
		p.layout = "02/01"
	}
	if days == 1 {
		for hour := -23; hour <= 1; hour++ {
			p.edges = append(p.edges, now.Truncate(time.Hour).Add(time.Duration(hour)*time.Hour))
		}
		p.layout += ", 15:04"
		return p
	}
	for day := 1 - days; day <= 1; day++ {
		p.edges = append(p.edges, time.Date(now.Year(), now.Month(), now.Day()+day, 0, 0, 0, 0, now.Location()))
	}
	return p
}

func (p periods) chart(title ui.Message, tone string, values []int64) ui.Chart {
	chart := ui.Chart{Title: title, Tone: tone}
	for i, value := range values {
		chart.Bars = append(chart.Bars, ui.Bar{Label: p.edges[i].Format(p.layout), Value: value})
	}
	return chart
}
