package policy

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
)

// Charge is what one call takes from one meter.
type Charge struct {
	Meter
	// Payer is the account or actor whose share it comes from; empty if all share it.
	Payer  string
	Amount int64
}

// Fits reports whether the charge stays within its meter, of which used is already spent.
func (c Charge) Fits(used int64) bool { return c.Amount <= c.Max-used }

// Rule returns the kind of meter: "quota" or "budget".
func (m Meter) Rule() string {
	if m.Sum == nil {
		return "quota"
	}
	return "budget"
}

func (m Meter) String() string {
	span := map[time.Duration]string{time.Minute: "a minute", time.Hour: "an hour", 24 * time.Hour: "a day"}[m.Per]
	if span == "" {
		span = "in " + strings.Replace(m.Per.String(), "h0m0s", "h", 1)
	}
	if m.Sum == nil {
		return fmt.Sprintf("the quota of %d %s", m.Max, span)
	}
	return fmt.Sprintf("the budget of %d %s for %s, by %s", m.Max, span, m.Sum, m.By)
}

// Exceeds turns d into the refusal of a charge that does not fit.
func (d *Decision) Exceeds(c Charge, used int64) {
	d.Checks = append(d.Checks, Check{
		Rule: c.Rule(), Source: c.String(), Result: "false",
		Values: []string{fmt.Sprintf("used = %d", used), fmt.Sprintf("this call = %d", c.Amount)},
	})
	d.refuse(c.Rule(), fmt.Sprintf("it would pass %s", c))
}

// charge adds what the call would take from a meter. If it cannot, d has become a refusal.
func (d *Decision) charge(meter Meter, in *Input) (ok bool) {
	c := Charge{Meter: meter, Amount: 1}
	switch meter.By {
	case ByActor:
		c.Payer = in.Caller.Actor
	case ByAll:
	default:
		c.Payer = in.Caller.Account
	}
	if meter.Sum != nil {
		if c.Amount, ok = evaluate(d, "budget", meter.Sum, in, asAmount); !ok {
			return false
		}
	}
	if !c.Fits(0) {
		d.Exceeds(c, 0)
		return false
	}
	d.Charges = append(d.Charges, c)
	return true
}

// asAmount rounds up, and refuses a negative amount, which would refill the budget.
func asAmount(value any) (int64, error) {
	switch n := value.(type) {
	case int64:
		if n >= 0 {
			return n, nil
		}
	case float64:
		if n >= 0 && n < 1<<62 {
			return int64(math.Ceil(n)), nil
		}
	}
	return 0, errors.New("it gave no number from zero up")
}
