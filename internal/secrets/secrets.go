// Package secrets holds what porta knows of credentials. It knows one in three ways:
//
//   - by its value, where porta has it: [Known] and [FindValues];
//   - by its shape, with the rules that the gitleaks project maintains: [Find] and [Scanner];
//   - by its name or its place: [IsVariable], [MayHold] and their like.
//
// A text may be written to escape notice. So of the rules' exceptions, only those
// about the match itself apply: no comment, file name or neighbouring word turns
// a rule off. A secret that is encoded or split is not found by its shape.
package secrets

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	gitleaks "github.com/zricethezav/gitleaks/v8/config"
)

// Match is a secret at text[Start:End]. It is empty if the file's name alone gave it away.
type Match struct {
	Rule       string // of gitleaks, if one found it
	Start, End int
}

// Find returns the secrets in text, in order. path is the file that holds it, or "".
func Find(path string, text []byte) []Match {
	if bytes.IndexByte(text, 0) < 0 {
		return find(path, text)
	}
	// The rules are slow, so in binary data they see only the stretches of text.
	const leastText = 12
	matches, start := find(path, nil), 0
	for end := range len(text) + 1 {
		if end < len(text) && isText(text[end]) {
			continue
		}
		if end-start >= leastText {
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
	lower := bytes.Clone(text) // Not ToLower, which can change the length.
	for i, b := range lower {
		if 'A' <= b && b <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	var matches []Match
	for _, lazy := range rules().rules {
		for _, part := range lazy.regions(lower) {
			matches = append(matches, lazy.compiled().find(path, text, part)...)
		}
	}
	// Of rules that find the same bytes, the one that names a service says more.
	generic := func(m Match) int { return slices.Index([]string{genericRule}, m.Rule) }
	slices.SortStableFunc(matches, func(a, b Match) int { return cmp.Or(a.Start-b.Start, generic(a)-generic(b)) })
	return slices.CompactFunc(matches, func(a, b Match) bool { return a.Start == b.Start && a.End == b.End })
}

func (r rule) find(path string, text []byte, part region) (matches []Match) {
	if r.Path != nil && !r.Path.MatchString(path) {
		return nil
	}
	if r.Regex == nil {
		return []Match{{Rule: r.RuleID}}
	}
	text = text[part.start:part.end]
	for _, groups := range r.Regex.FindAllSubmatchIndex(text, -1) {
		start, end := secretIn(groups, r.SecretGroup)
		match, secret := string(text[groups[0]:groups[1]]), string(text[start:end])
		if entropy(secret) > r.Entropy && !excepted(r.Allowlists, match, secret) && !excepted(rules().exceptions(), match, secret) {
			matches = append(matches, Match{r.RuleID, part.start + start, part.start + end})
		}
	}
	return matches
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
