package secrets

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	gitleaks "github.com/zricethezav/gitleaks/v8/config"
)

// genericRule names no service. Its matches all hold one of its keywords, which most code does too.
const genericRule = "generic-api-key"

// ruleSet compiles a rule only once a text holds one of its keywords.
type ruleSet struct {
	rules      []lazyRule
	exceptions func() []*gitleaks.Allowlist
}

type lazyRule struct {
	keywords []string // in lower case; "" is in any text
	compiled func() rule
}

type rule struct {
	gitleaks.Rule
	// anywhere says that a match may lie far from the keywords: it can run on for many lines, or need not hold one.
	anywhere bool
}

var rules = sync.OnceValue(func() ruleSet {
	var file gitleaks.ViperConfig
	if err := toml.Unmarshal([]byte(gitleaks.DefaultConfig), &file); err != nil {
		panic(err) // The rules are compiled in.
	}
	set := ruleSet{exceptions: sync.OnceValue(func() []*gitleaks.Allowlist {
		general := file
		general.Rules, general.MinVersion = nil, "" // Checking the version would log.
		return compile(general).Allowlists
	})}
	for i, written := range file.Rules {
		keywords := strings.Split(strings.ToLower(strings.Join(written.Keywords, "\n")), "\n")
		set.rules = append(set.rules, lazyRule{
			keywords: keywords,
			compiled: sync.OnceValue(func() rule {
				tree, err := syntax.Parse(written.Regex, syntax.Perl)
				return rule{
					Rule:     compile(gitleaks.ViperConfig{Rules: file.Rules[i : i+1]}).Rules[written.ID],
					anywhere: err != nil || multiline(tree, false) || written.ID != genericRule && !spellsOut(written.Regex, keywords),
				}
			}),
		})
	}
	return set
})

// translating guards the package variables that Translate uses.
var translating sync.Mutex

func compile(part gitleaks.ViperConfig) gitleaks.Config {
	translating.Lock()
	defer translating.Unlock()
	config, err := part.Translate()
	if err != nil {
		panic(err)
	}
	return config
}

// spellsOut reports whether every keyword stands in a rule's expression, and so is no mere hint of the file's subject.
func spellsOut(regex string, keywords []string) bool {
	regex = strings.ToLower(strings.ReplaceAll(regex, `\`, ""))
	return !slices.ContainsFunc(keywords, func(keyword string) bool { return !strings.Contains(regex, keyword) })
}

// multiline reports whether re can match line feeds other than as a few bytes of padding.
func multiline(re *syntax.Regexp, repeated bool) bool {
	switch re.Op {
	case syntax.OpAnyChar:
		return repeated
	case syntax.OpLiteral:
		return repeated && slices.Contains(re.Rune, '\n')
	case syntax.OpCharClass:
		for span := range slices.Chunk(re.Rune, 2) {
			if span[0] <= '\n' && '\n' <= span[1] {
				return repeated
			}
		}
		return false
	case syntax.OpStar, syntax.OpPlus:
		repeated = true
	case syntax.OpRepeat:
		const few = 8
		padding := re.Sub[0].Op == syntax.OpCharClass && 0 <= re.Max && re.Max <= few
		repeated = repeated || !padding
	default:
	}
	return slices.ContainsFunc(re.Sub, func(sub *syntax.Regexp) bool { return multiline(sub, repeated) })
}

type region struct{ start, end int }

// regions returns, in order, the parts of a text that are worth running the rule on:
// the lines at its keywords. Regular expressions are slow, and most lines have none.
func (r lazyRule) regions(lower []byte) []region {
	const reach = 16 // from the end of a keyword's line to a secret on a later one
	var found []region
	for _, keyword := range r.keywords {
		for from := 0; from <= len(lower); {
			at := bytes.Index(lower[from:], []byte(keyword))
			if at < 0 {
				break
			}
			if keyword == "" || r.compiled().anywhere {
				return []region{{0, len(lower)}}
			}
			at += from
			lineEnd := endOfLine(lower, at)
			found = append(found, region{bytes.LastIndexByte(lower[:at], '\n') + 1, endOfLine(lower, lineEnd+reach)})
			from = lineEnd + 1
		}
	}
	slices.SortFunc(found, func(a, b region) int { return a.start - b.start })
	var merged []region
	for _, next := range found {
		if last := len(merged) - 1; last >= 0 && next.start <= merged[last].end {
			merged[last].end = max(merged[last].end, next.end)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}

func endOfLine(text []byte, from int) int {
	if from < len(text) {
		if i := bytes.IndexByte(text[from:], '\n'); i >= 0 {
			return from + i
		}
	}
	return len(text)
}
