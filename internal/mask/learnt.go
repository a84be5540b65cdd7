package mask

import "slices"

// longestLearnt bounds a value that is handed to another process. A longer one is prose, which nobody repeats whole.
const longestLearnt = 512

// Learnt is a value of a fact, in a form that another process can take over.
type Learnt struct {
	Folded  string `json:"folded"`
	Partial bool   `json:"partial,omitempty"`
}

// Learnt returns what k remembers of facts, latest first.
func (k *Known) Learnt() (all []Learnt) {
	for _, v := range k.earlier() {
		if len(v.folded) <= longestLearnt {
			all = append(all, Learnt{string(v.folded), v.partial})
		}
	}
	return all
}

// Remember replaces what k remembers of facts.
func (k *Known) Remember(all []Learnt) {
	values := make([]value, len(all))
	for i, l := range all {
		values[i] = value{[]byte(l.Folded), l.Partial}
	}
	k.learnt.Store(&values)
}

// Latest returns as many of news, and then of earlier, as are remembered.
func Latest(news, earlier []Learnt) (latest []Learnt) {
	for _, l := range slices.Concat(news, earlier) {
		if len(latest) < remembered && !slices.Contains(latest, l) {
			latest = append(latest, l)
		}
	}
	return latest
}
