package guard

import (
	"cmp"
	"slices"
)

// The limit is for each rule, so that a flood of one kind hides no other.
const findingsPerRule = 8

// A thread is a match in progress.
type thread struct {
	state *state
	start int
}

// A search runs a matcher over one text. It never goes back, and keeps at most
// one thread for each state, so no text costs more than a constant for each token.
type search struct {
	*matcher
	begun             []*state
	threads, advanced []thread
	taken             []bool // by state id: whether it is in advanced
	previous          token
	findings          []Finding
}

func (m *matcher) scan(text string) []Finding {
	s, ok := m.searches.Get().(*search)
	if !ok {
		s = &search{matcher: m, taken: make([]bool, m.states)}
	}
	l := lexer{search: s}
	if sawInvisible := l.read(text, false); sawInvisible {
		l.read(text, true)
	}
	findings := s.findings
	s.findings = nil
	m.searches.Put(s)
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(a.Start, b.Start) })
	return findings
}

func (s *search) step(t token) {
	for _, th := range s.threads {
		if th.state.follows.has(t.word) {
			s.advance(th, t)
		}
	}
	// Matches that began at the previous token get a thread only if they go on, as few do.
	for _, first := range s.begun {
		if first.rule != "" {
			s.report(Finding{first.rule, s.previous.start, s.previous.end})
		}
		if first.follows.has(t.word) {
			s.advance(thread{first, s.previous.start}, t)
		}
	}
	s.begun = nil
	if t.pause > noPause || !s.vetoes.has(s.previous.word) {
		s.begun = s.triggers[t.word][t.pause]
	}
	for _, th := range s.advanced {
		s.taken[th.state.id] = false
	}
	s.threads, s.advanced, s.previous = s.advanced, s.threads[:0], t
}

func (s *search) advance(th thread, t token) {
	for _, next := range th.state.next {
		inSet := next.words.has(t.word)
		if next.lookahead {
			if !inSet || t.pause > noPause {
				s.report(Finding{next.rule, th.start, s.previous.end})
			}
		} else if inSet && next.minPause <= t.pause && t.pause <= next.maxPause {
			s.enter(next.state, th.start, t.end)
		}
	}
}

// single reports the rules that t matches by itself, and leaves other matches undisturbed.
func (s *search) single(t token) {
	for _, first := range s.triggers[t.word][t.pause] {
		s.report(Finding{first.rule, t.start, t.end})
	}
}

func (s *search) enter(st *state, start, end int) {
	if s.taken[st.id] {
		return
	}
	s.taken[st.id] = true
	s.advanced = append(s.advanced, thread{st, start})
	if st.rule != "" {
		s.report(Finding{st.rule, start, end})
	}
}

// report keeps a finding, and merges it with those of its rule that it overlaps.
func (s *search) report(f Finding) {
	others := 0
	s.findings = slices.DeleteFunc(s.findings, func(old Finding) bool {
		if old.Rule != f.Rule {
			return false
		}
		if old.End <= f.Start || f.End <= old.Start {
			others++
			return false
		}
		f.Start, f.End = min(f.Start, old.Start), max(f.End, old.End)
		return true
	})
	if others < findingsPerRule {
		s.findings = append(s.findings, f)
	}
}
