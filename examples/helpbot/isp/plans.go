package isp

import (
	"cmp"
	"fmt"
	"slices"
)

// Plan is a line that the provider sells.
type Plan struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Dollars int64  `json:"dollars"` // A month.
}

// PlanChange moves an account to a plan.
type PlanChange struct {
	Account string `json:"account"`
	Plan    string `json:"plan" jsonschema:"The id of the new plan."`
}

type planList struct {
	Plans []Plan `json:"plans"`
}

// plans starts with the one that every account begins on.
var plans = []Plan{{"fibre-100", "Fibre 100", 45}, {"fibre-500", "Fibre 500", 60}, {"fibre-1000", "Fibre 1000", 85}}

func listPlans(struct{}) (planList, error) { return planList{plans}, nil }

func getPlan(in byID) (Plan, error) {
	i := slices.IndexFunc(plans, func(p Plan) bool { return p.ID == in.ID })
	if i < 0 {
		return Plan{}, fmt.Errorf("there is no plan %s", in.ID)
	}
	return plans[i], nil
}

func (b *Backend) currentPlan(in byAccount) (Plan, error) {
	var latest string
	for _, change := range b.Ledger().PlanChanges {
		if change.Account == in.Account {
			latest = change.Plan
		}
	}
	return getPlan(byID{cmp.Or(latest, plans[0].ID)})
}

func (b *Backend) changePlan(change PlanChange) (message, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ledger.PlanChanges = append(b.ledger.PlanChanges, change)
	return message{change.Account + " is now on " + change.Plan + "."}, nil
}
