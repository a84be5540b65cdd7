package mask

import "strings"

func (s *scan) findEmails() {
	if strings.IndexByte(s.text, '@') < 0 {
		return
	}
	for i := 1; i < len(s.words); i++ {
		if !s.joined(i, "@_-+") || !strings.HasSuffix(s.gap(i), "@") {
			continue
		}
		first, last, domain := i-1, i, -1
		for s.joined(first, "._-+") || s.joined(first, "'") && s.at(first-1).size() == 1 {
			first--
		}
		for s.joined(last+1, ".-") {
			// A package at a version, as in left-pad@1.3.0, ends in no name.
			if last++; s.gap(last) == "." && s.words[last].letters() {
				domain = last
			}
		}
		if domain >= 0 {
			s.mark(Email, first, domain)
		}
	}
}
