package prove

import (
	"fmt"
	"strings"

	"porta/internal/render"
	"porta/internal/sandbox"
)

// Text returns the report as it is shown in a terminal.
func (r Report) Text() string {
	var b strings.Builder
	held, last := 0, Probe{}
	for _, p := range r.Probes {
		label, claim := "FAIL", p.Claim
		switch p.Verdict {
		case Holds:
			label = "ok"
			held++
		case Lifted:
			label = "-"
		case Unknown:
			claim = "did not run: " + claim
		case Fails:
			claim = "not so: " + claim
		}
		if p.Mode != "" && p.Mode != sandbox.Lifted {
			claim += fmt.Sprintf(" (%s)", p.Mode)
		}
		fmt.Fprintf(&b, "%-4s  %-16s  %s\n", label, p.Name, claim)
		if p.Detail != last.Detail || p.Mend != last.Mend { // one cause is given once
			indent(&b, "", p.Detail)
			indent(&b, "hint: ", p.Mend)
		}
		last = p
	}
	if len(r.NotProbed) > 0 {
		fmt.Fprintf(&b, "Not probed in another sandbox: %s.\n", strings.Join(r.NotProbed, ", "))
	}
	fmt.Fprintf(&b, "\n%d of %d probes hold.\n\n", held, len(r.Probes))

	present := 0
	for _, risk := range r.Risks {
		answer := "no"
		if risk.Present {
			answer = "yes: " + strings.Join(risk.Through, "; ")
			present++
		}
		fmt.Fprintf(&b, "%-15s  %s\n", risk.Name, render.Line(answer))
	}
	if present == len(r.Risks) {
		b.WriteString("This combines all three risks, and at most two should hold without the door: remove a way to send, or make it ask.\n")
	} else {
		fmt.Fprintf(&b, "This combines %d of the three risks; at most two should hold without the door.\n", present)
	}
	return b.String()
}

func indent(b *strings.Builder, prefix, text string) {
	if text != "" {
		for line := range strings.SplitSeq(prefix+render.Text(text), "\n") {
			b.WriteString("      " + line + "\n")
		}
	}
}
