// Package secrets finds what looks like a credential, by the rules that the
// gitleaks project maintains.
//
// The text may be written to escape notice. So of the rules' exceptions, only
// those about the match itself apply: no comment, file name or neighbouring
// word turns a rule off. A secret that is encoded or split is not found.
package secrets

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	gitleaks "github.com/zricethezav/gitleaks/v8/config"
)

// Match is a secret at text[Start:End]. It is empty if the file's name alone gave it away.
type Match struct {
	Rule       string
	Start, End int
}

// Find returns the secrets in text, in order. path is the file that holds it, or "".
func Find(path string, text []byte) []Match {
	if bytes.IndexByte(text, 0) < 0 {
		return find(path, text)
	}
	// The rules are slow, so in binary data they see only the stretches of text.
	const shortest = 12
	matches, start := find(path, nil), 0
	for end := range len(text) + 1 {
		if end < len(text) && isText(text[end]) {
			continue
		}
		if end-start >= shortest {
			for _, m := range find(path, text[start:end]) {
				if m.End > 0 {
					matches = append(matches, Match{m.Rule, start + m.Start, start + m.End})
				}
			}
		}
		start = end + 1
	}
	return matches
}

func isText(b byte) bool { return ' ' <= b && b <= '~' || '\t' <= b && b <= '\r' }

func find(path string, text []byte) []Match {
	set := rules()
	var matches []Match
	for _, rule := range set.candidates(text) {
		switch {
		case rule.Path != nil && !rule.Path.MatchString(path):
		case rule.Regex == nil:
			matches = append(matches, Match{Rule: rule.RuleID})
		default:
			for _, groups := range rule.Regex.FindAllSubmatchIndex(text, -1) {
				start, end := secretIn(groups, rule.SecretGroup)
				match, secret := string(text[groups[0]:groups[1]]), string(text[start:end])
				if entropy(secret) > rule.Entropy && !excepted(set.exceptions().Allowlists, match, secret) && !excepted(rule.Allowlists, match, secret) {
					matches = append(matches, Match{rule.RuleID, start, end})
				}
			}
		}
	}
	// Of rules that find the same bytes, the one that names a service says more.
	generic := func(m Match) int { return slices.Index([]string{"generic-api-key"}, m.Rule) }
	slices.SortStableFunc(matches, func(a, b Match) int { return cmp.Or(a.Start-b.Start, generic(a)-generic(b)) })
	return slices.CompactFunc(matches, func(a, b Match) bool { return a.Start == b.Start && a.End == b.End })
}

// ruleSet compiles a rule only once a text holds one of its keywords.
type ruleSet struct {
	rules      []lazyRule
	exceptions func() gitleaks.Config
}

type lazyRule struct {
	id       string
	keywords []string
	compiled func() gitleaks.Config
}

var rules = sync.OnceValue(func() ruleSet {
	var file gitleaks.ViperConfig
	if err := toml.Unmarshal([]byte(gitleaks.DefaultConfig), &file); err != nil {
		panic(err) // The rules are compiled in.
	}
	set := ruleSet{exceptions: compile(gitleaks.ViperConfig{AllowList: file.AllowList, Allowlists: file.Allowlists})}
	for i, rule := range file.Rules {
		keywords := strings.Split(strings.ToLower(strings.Join(rule.Keywords, "\n")), "\n") // None gives "", which is in any text.
		set.rules = append(set.rules, lazyRule{rule.ID, keywords, compile(gitleaks.ViperConfig{Rules: file.Rules[i : i+1]})})
	}
	return set
})

func compile(part gitleaks.ViperConfig) func() gitleaks.Config {
	return sync.OnceValue(func() gitleaks.Config {
		translating.Lock()
		defer translating.Unlock()
		config, err := part.Translate()
		if err != nil {
			panic(err)
		}
		return config
	})
}

// translating guards the package variables that Translate uses.
var translating sync.Mutex

// candidates returns the rules that are worth running on text.
func (s ruleSet) candidates(text []byte) []gitleaks.Rule {
	lower := string(bytes.ToLower(text))
	var rules []gitleaks.Rule
	for _, rule := range s.rules {
		if slices.ContainsFunc(rule.keywords, func(keyword string) bool { return strings.Contains(lower, keyword) }) {
			rules = append(rules, rule.compiled().Rules[rule.id])
		}
	}
	return rules
}

// secretIn picks the rule's own group, else the first that holds anything, else the whole match.
func secretIn(groups []int, own int) (start, end int) {
	for i := 2 * max(own, 1); i < len(groups); i += 2 {
		if groups[i] < groups[i+1] {
			return groups[i], groups[i+1]
		}
	}
	return groups[0], groups[1]
}

func excepted(lists []*gitleaks.Allowlist, match, secret string) bool {
	return slices.ContainsFunc(lists, func(list *gitleaks.Allowlist) bool {
		if list.MatchCondition == gitleaks.AllowlistMatchAnd || list.RegexTarget == "line" {
			return false
		}
		target := secret
		if list.RegexTarget == "match" {
			target = match
		}
		placeholder, _ := list.ContainsStopWord(secret)
		return placeholder || list.RegexAllowed(target)
	})
}

// entropy is Shannon's, in bits a byte.
func entropy(s string) float64 {
	var counts [256]int
	for i := range len(s) {
		counts[s[i]]++
	}
	var bits float64
	for _, n := range counts {
		if n > 0 {
			p := float64(n) / float64(len(s))
			bits -= p * math.Log2(p)
		}
	}
	return bits
}
