package library

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/rogpeppe/go-internal/diff"

	"porta/internal/policy"
	"porta/internal/request"
)

func documents(n int) string { return english.Plural(n, "document", "") }

func (t tool) describe(caller policy.Caller, collection string, versions []version) request.Plan {
	c := t.config.Collections[collection]
	plan := request.Plan{
		Destination: "the collection " + collection, HasEvidence: true,
		Fields: []request.Field{{Name: "proposed by", Value: cmp.Or(caller.Actor, "the machine's owner")}, {Name: "read by", Value: t.audience(collection)}},
	}
	var replacing, hiding int
	for _, v := range versions {
		if v.old != nil {
			replacing++
		}
		if v.hidden != nil {
			hiding++
		}
	}
	switch t.action {
	case Publish:
		plan.Sentence = fmt.Sprintf("Publish %s in the collection %s: %d new, %d edited.", documents(len(versions)), collection, len(versions)-replacing, replacing)
	case Renew:
		plan.Sentence = fmt.Sprintf("Renew %s in the collection %s, unchanged.", documents(len(versions)), collection)
	case Remove:
		plan.Sentence = fmt.Sprintf("Delete the document %q from the collection %s. This cannot be taken back.", versions[0].name, collection)
		return plan
	}
	if c.Expires.Duration != 0 {
		plan.Fields = append(plan.Fields, request.Field{Name: "in search", Value: "for " + c.Expires.String() + " from its approval"})
	}
	if hiding > 0 {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("There is hidden text, which a browser may not show, in %s. It is quoted below.", documents(hiding)))
	}
	if c.Trusted {
		plan.Warnings = append(plan.Warnings, "This collection is trusted: an agent that has read it may still act unasked.")
	}
	return plan
}

func (l *Library) audience(collection string) string {
	profiles := slices.DeleteFunc(slices.Sorted(maps.Keys(l.config.Profiles)), func(name string) bool {
		return !slices.Contains(l.config.Profiles[name].Collections, collection)
	})
	if len(profiles) == 0 {
		return "no profile"
	}
	return english.PluralWord(len(profiles), "the profile ", "the profiles ") + strings.Join(profiles, ", ")
}

// Evidence implements door.Witness: each document whole, or how it differs from what is published.
func (t tool) Evidence(_ context.Context, r *request.Request, page *request.Page) error {
	_, versions, err := versionsOf(r.Call)
	if err != nil {
		return err
	}
	for _, v := range versions {
		title, text, format := v.name+", as it is published", v.text(), request.Format("")
		switch {
		case v.old == nil && len(text) == 0:
			title = v.name + ", new and empty"
		case v.old == nil:
			title = v.name + ", new"
		case v.new != nil && v.new.SHA256 != v.old.SHA256:
			title, text, format = v.name+", edited", diff.Diff(v.old.Name, v.old.Data, v.new.Name, v.new.Data), request.Diff
		}
		if err := page.QuoteAs(format, title, bytes.NewReader(text)); err != nil {
			return err
		}
		if v.hidden != nil {
			if err := page.Quote("HIDDEN in "+v.name, bytes.NewReader(v.hidden.Data)); err != nil {
				return err
			}
		}
	}
	return nil
}
