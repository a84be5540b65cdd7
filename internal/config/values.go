package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// none lifts a ceiling. It is held as zero, which is why zero itself is refused.
const none = "none"

// Duration is a span such as "90s", "2h" or "7d". Zero is "none".
type Duration time.Duration

const day = 24 * time.Hour

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	return parseLimit(d, text, `a duration such as "90s", "2h" or "7d"`, func(s string) (int64, error) {
		if days, ok := strings.CutSuffix(s, "d"); ok {
			n, err := strconv.ParseUint(days, 10, 16)
			return int64(n) * int64(day), err
		}
		span, err := time.ParseDuration(s)
		return int64(span), err
	})
}

func (d Duration) String() string {
	span := time.Duration(d)
	switch {
	case d == 0:
		return none
	case span%day == 0:
		return fmt.Sprintf("%dd", span/day)
	case span%time.Hour == 0:
		return strings.TrimSuffix(span.String(), "0m0s")
	case span%time.Minute == 0:
		return strings.TrimSuffix(span.String(), "0s")
	}
	return span.String()
}

// Size is a number of bytes such as "512MiB" or "4GB". Zero is "none".
type Size int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	return parseLimit(s, text, `a size such as "512MiB" or "4GiB"`, func(s string) (int64, error) {
		// A bare number could be meant in any unit, and "1,5GiB" would read as 15.
		if strings.TrimRight(s, "0123456789") != s || strings.Contains(s, ",") {
			return 0, strconv.ErrSyntax
		}
		n, err := humanize.ParseBytes(s)
		return int64(min(n, math.MaxInt64)), err
	})
}

func (s Size) String() string {
	if s == 0 {
		return none
	}
	return strings.NewReplacer(".0 ", "", " ", "").Replace(humanize.IBytes(uint64(s)))
}

// Count is a whole number above zero. Zero is "none".
type Count int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Count) UnmarshalText(text []byte) error {
	return parseLimit(c, text, "a whole number above zero", func(s string) (int64, error) {
		return strconv.ParseInt(strings.ReplaceAll(s, "_", ""), 10, 64)
	})
}

func (c Count) String() string {
	if c == 0 {
		return none
	}
	return humanize.Comma(int64(c))
}

func parseLimit[T ~int64](limit *T, text []byte, want string, parse func(string) (int64, error)) error {
	if string(text) == none {
		*limit = 0
		return nil
	}
	n, err := parse(string(text))
	if err != nil || n <= 0 {
		return fmt.Errorf("%q is not %s, or %q", text, want, none)
	}
	*limit = T(n)
	return nil
}

// Rate is a count in a span of time, such as "3/day" or "100/15m". The zero Rate is "none".
type Rate struct {
	Count int64
	Per   Span
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Rate) UnmarshalText(text []byte) error {
	if *r = (Rate{}); string(text) == none {
		return nil
	}
	count, span, _ := strings.Cut(strings.ReplaceAll(string(text), " ", ""), "/")
	err := errors.Join((*Count)(&r.Count).UnmarshalText([]byte(count)), r.Per.UnmarshalText([]byte(span)))
	if err != nil || r.Count == 0 {
		return fmt.Errorf(`%q is not a rate such as "3/day", "2/s" or "100/15m"`, text)
	}
	return nil
}

func (r Rate) String() string {
	if r.Count == 0 {
		return none
	}
	return fmt.Sprintf("%d/%s", r.Count, Duration(r.Per))
}

// Span is a rolling window: a unit such as "hour" or "day", or a Duration.
type Span time.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Span) UnmarshalText(text []byte) error {
	*s = Span(map[string]time.Duration{
		"s": time.Second, "second": time.Second, "m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hour": time.Hour, "d": day, "day": day, "week": 7 * day, "month": 30 * day,
	}[string(text)])
	if *s == 0 && ((*Duration)(s).UnmarshalText(text) != nil || *s == 0) {
		return fmt.Errorf(`%q is not a span such as "hour", "day", "week" or "15m"`, text)
	}
	return nil
}

// Preset names a ready-made set of hosts and rules.
type Preset string

// The presets.
const (
	PresetGo     Preset = "go"
	PresetNpm    Preset = "npm"
	PresetPython Preset = "python"
	PresetCargo  Preset = "cargo"
	PresetMaven  Preset = "maven"
	PresetGitHub Preset = "github"
	PresetGitLab Preset = "gitlab"
)

// UnmarshalText implements encoding.TextUnmarshaler. A tool's name stands for its registry's.
func (p *Preset) UnmarshalText(text []byte) error {
	switch *p = Preset(text); *p {
	case "pnpm":
		*p = PresetNpm
	case "pip", "uv":
		*p = PresetPython
	default:
	}
	return oneOf(*p, PresetGo, PresetNpm, PresetPython, PresetCargo, PresetMaven, PresetGitHub, PresetGitLab)
}

// Agent names a coding agent that has a preset.
type Agent string

// The agents.
const (
	Codex  Agent = "codex"
	Claude Agent = "claude"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Agent) UnmarshalText(text []byte) error {
	*a = Agent(text)
	return oneOf(*a, Codex, Claude)
}

func oneOf[T ~string](value T, allowed ...T) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("%q is not one of %s", value, strings.Trim(fmt.Sprintf("%q", allowed), "[]"))
}
