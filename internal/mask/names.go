package mask

// longestName is the most words that are read as one name.
const longestName = 8

// findNames finds people's names: by the words that introduce them, by common
// given names and surnames, and as any run of capitalised words that are no ordinary ones.
func (s *scan) findNames() {
	if s.shapes&startsUpper == 0 && s.classes&(given|nameKey|title) == 0 {
		return
	}
	for i := 0; i < len(s.words); i++ {
		last, found := i, false
		if w := &s.words[i]; w.capitalised() && s.couldName(i) {
			last, found = s.capitalisedName(i)
		} else if w.shape == hasLower {
			last, found = s.lowerCaseName(i)
		}
		if found {
			s.mark(Name, i, last)
		}
		i = last
	}
}

// couldName reports whether the i-th word could be part of a name, were it capitalised.
func (s *scan) couldName(i int) bool {
	w := s.at(i)
	if w.size() == 1 {
		return w.letters() && (s.joined(i+1, "'’") || s.joined(i+1, " .") && s.gap(i + 1)[0] == '.' || !w.is(common|particle))
	}
	return w.letters() && (w.is(given|surname) || !w.is(common|particle|title|body|place|street|unit|keys))
}

// follows reports whether the i-th word goes on from the one before, as those of a name do.
func (s *scan) follows(i int) bool {
	return s.joined(i, " -'’") && s.gap(i) != " - " || s.at(i-1).size() == 1 && s.joined(i, " .")
}

func (s *scan) capitalisedName(first int) (last int, found bool) {
	var classes class
	words, plain, initials := 0, 0, 0
	for i := first; i < first+longestName && (i == first || s.follows(i)); i++ {
		w := &s.words[i]
		if i > first && w.is(particle) && s.gap(i+1) == " " {
			continue
		}
		if !w.capitalised() || !s.couldName(i) {
			break
		}
		last = i
		switch {
		case w.size() == 1:
			initials++
		case !w.is(common):
			classes |= w.class
			fallthrough
		default:
			if words++; w.titleCase() {
				plain++
			}
		}
	}
	if last < first || words == 0 {
		return first, false
	}
	before, after := s.at(first-1), s.at(last+1)
	switch {
	case s.introduced(first) || s.greeted(first) && plain > 0:
		return last, true
	case after.is(body|place) && after.capitalised() && s.joined(last+1, " "), before.is(body|place) && before.capitalised() && s.joined(first, " "):
		return last, classes&given != 0 && words > 1 // An organisation or a place, unless it is named after somebody.
	case classes&given != 0:
		return last, plain > 0 || words > 1
	case classes&surname != 0 && (words > 1 || plain > 0):
		return last, true
	}
	ofBody := before.is(particle) && s.at(first-2).is(body|place) // As in Banco do Vale Verde.
	return last, plain > 1 && !ofBody || plain > 0 && initials > 0 && s.words[last].size() > 1
}

// lowerCaseName reads a name that was typed without capitals. It needs an introduction, or a given name and a surname.
func (s *scan) lowerCaseName(first int) (last int, found bool) {
	w := &s.words[first]
	introduced := s.at(first-1).is(title|nameKey) || s.at(first-2).is(nameKey)
	if introduced = introduced && s.introduced(first) && s.couldName(first) && !s.spelt(first-1, "name"); !introduced && !w.is(given) {
		return first, false
	}
	last = first
	for i := first + 1; i < first+longestName && s.joined(i, " "); i++ {
		next := &s.words[i]
		if next.is(particle) {
			continue
		}
		if !next.is(given|surname) && (!introduced || !s.couldName(i) || i > first+2) {
			break
		}
		last = i
	}
	return last, introduced || !w.is(common) && (last > first || s.greeted(first))
}

// introduced reports whether a title, "my name is", "meu nome é" or the like stands before the i-th word.
func (s *scan) introduced(i int) bool {
	before := s.at(i - 1)
	if before.is(title) {
		return s.joined(i, " ") || s.joined(i, " .") && before.size() <= 4 || s.joined(i, " :")
	}
	if !s.joined(i, ` :"'`) {
		return false
	}
	return before.is(nameKey) && (s.words[i].capitalised() || s.spelt(i-1, "chamo", "chama")) || s.at(i-2).is(nameKey) && s.spelt(i-1, "is", "s", "e", "was")
}

// greeted reports whether "Dear", "I am", "sou a" or the like stands before the i-th word.
func (s *scan) greeted(i int) bool {
	if !s.joined(i, " ,\r\n") || s.words[i].is(common) {
		return false
	}
	return s.at(i-1).is(greeting) ||
		s.spelt(i-2, "i") && s.spelt(i-1, "am", "m") ||
		s.spelt(i-2, "this", "call") && s.spelt(i-1, "is", "me") ||
		s.spelt(i-2, "sou", "e") && s.spelt(i-1, "o", "a") && s.spelt(i-3, "aqui", "eu")
}
