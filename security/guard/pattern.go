package guard

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A rule is a kind of attack and the patterns that show it, one on each line.
// A pattern is a sequence of these, with spaces between them:
//
//	a/b/c        any one of these words, folded; or one of the marks : < > [ ] @
//	PATH HIDDEN  the start of an absolute path; a run of tag characters
//	$name        an entry of phrases
//	( a | b c )  either sequence
//	x?  x*       x at most once, or any number of times; also after ")"
//	~3           up to three tokens of any kind
//	^x  ^^x      x opens a clause; x opens a sentence, line or quotation
//	+x           x may open a new sentence: otherwise a match stays in one
//	!a/b         last: the clause ends here, or goes on with some other word
//	END          last: the clause ends here
type rule struct{ name, patterns string }

// A state is a place in a pattern, which takes one token.
type state struct {
	rule      string  // set if a match may end here
	follows   wordSet // the words that any next state could take, to rule most out at once
	words     wordSet
	maxPause  pause
	lookahead bool // It takes what is not in words, and is no part of the match.
	next      []edge
	id        int
}

// A wordSet has a bit for each word. Should the rules outgrow it, compile panics.
type wordSet [24]uint64

func (s *wordSet) has(w word) bool { return s[w/64]>>(w%64)&1 != 0 }

var allWords = func() (s wordSet) {
	for i := range s {
		s[i] = math.MaxUint64
	}
	return s
}()

// A matcher is a table of rules as one nondeterministic automaton over tokens.
type matcher struct {
	vocabulary map[string]word
	marks      [128]word
	triggers   [][fullStop + 1][]*state // by word and pause, the states that can start a match
	vetoes     wordSet
	states     int
	searches   sync.Pool
}

// An edge leads to or from a state, and can be followed only across a pause of
// at least minPause.
type edge struct {
	*state
	minPause pause
}

func needing(p pause, edges []edge) []edge {
	edges = slices.Clone(edges)
	for i := range edges {
		edges[i].minPause = max(edges[i].minPause, p)
	}
	return edges
}

// A fragment is part of a pattern in Glushkov's construction.
type fragment struct {
	first, last []edge
	optional    bool
	skipPause   pause // what the next token needs if the fragment is left out, as in ^x?
}

func (f fragment) then(g fragment) fragment {
	for _, from := range f.last {
		from.next = append(from.next, needing(from.minPause, g.first)...)
		for _, to := range g.first {
			for i, bits := range to.words {
				from.follows[i] |= bits
			}
			if to.lookahead {
				from.follows = allWords
			}
		}
	}
	joined := fragment{f.first, g.last, f.optional && g.optional, max(f.skipPause, g.skipPause)}
	if f.optional {
		joined.first = slices.Concat(f.first, needing(f.skipPause, g.first))
	}
	if g.optional {
		joined.last = slices.Concat(needing(g.skipPause, f.last), g.last)
	}
	return joined
}

func (f fragment) or(g fragment) fragment {
	if g.optional {
		f.optional, f.skipPause = true, g.skipPause
	}
	f.first, f.last = slices.Concat(f.first, g.first), slices.Concat(f.last, g.last)
	return f
}

// compile panics on a malformed pattern. The tables are fixed, so any test shows it.
func compile(rules []rule) *matcher {
	m := &matcher{
		vocabulary: map[string]word{"": unknownWord, "PATH": pathWord, "HIDDEN": hiddenWord},
	}
	var first []edge
	for _, r := range rules {
		for pattern := range strings.Lines(strings.TrimSpace(r.patterns)) {
			f := m.parse(pattern)
			first = append(first, f.first...)
			for _, s := range f.last {
				s.rule = r.name
			}
		}
	}
	m.vetoes = m.wordSet(vetoes)
	for _, mark := range ":<>[]@" {
		m.marks[mark] = m.vocabulary[string(mark)]
	}
	m.triggers = make([][fullStop + 1][]*state, len(m.vocabulary))
	for _, s := range first {
		for w := range word(len(m.triggers)) {
			for p := s.minPause; s.words.has(w) && p <= fullStop; p++ {
				m.triggers[w][p] = append(m.triggers[w][p], s.state)
			}
		}
	}
	return m
}

func (m *matcher) parse(pattern string) fragment {
	f, rest := m.choice(strings.Fields(pattern))
	if len(rest) > 0 || len(f.first) == 0 {
		panic("guard: malformed pattern: " + pattern)
	}
	return f
}

// choice parses sequences parted by "|", up to a closing bracket or the end.
func (m *matcher) choice(terms []string) (all fragment, rest []string) {
	for {
		f := fragment{optional: true}
		for len(terms) > 0 && terms[0] != "|" && terms[0][0] != ')' {
			var g fragment
			g, terms = m.term(terms)
			f = f.then(g)
		}
		all = all.or(f)
		if len(terms) == 0 || terms[0] != "|" {
			return all, terms
		}
		terms = terms[1:]
	}
}

func (m *matcher) term(terms []string) (f fragment, rest []string) {
	term, rest := terms[0], terms[1:]
	suffix := term[len(term)-1]
	core := strings.TrimRight(strings.TrimLeft(term, "^+"), "?*")
	switch {
	case core == "(":
		f, rest = m.choice(rest)
		suffix, rest = rest[0][len(rest[0])-1], rest[1:]
	case core[0] == '$':
		phrase, ok := phrases[core[1:]]
		if !ok {
			panic("guard: unknown phrase " + core)
		}
		f = m.parse(phrase)
	case core[0] == '~':
		n, err := strconv.Atoi(core[1:])
		if err != nil {
			panic("guard: malformed gap " + core)
		}
		for range n {
			f = m.add(state{words: allWords}).then(f)
			f.last, f.optional = append(f.last, f.first[0]), true
		}
	case core == "END":
		f = m.add(state{lookahead: true, words: allWords})
	case core[0] == '!':
		f = m.add(state{lookahead: true, words: m.wordSet(core[1:])})
	default:
		f = m.add(state{words: m.wordSet(core)})
	}
	if suffix == '*' {
		f.then(f)
	}
	if suffix == '?' || suffix == '*' {
		f = f.or(fragment{optional: true})
	}
	anchor := pause(strings.Count(term, "^"))
	f.first, f.skipPause = needing(anchor, f.first), max(f.skipPause, anchor)
	if term[0] == '+' {
		for _, s := range f.first {
			s.maxPause = fullStop
		}
	}
	return f, rest
}

func (m *matcher) add(s state) fragment {
	s.id, s.maxPause = m.states, linePause
	m.states++
	return fragment{first: []edge{{state: &s}}, last: []edge{{state: &s}}}
}

func (m *matcher) wordSet(list string) (set wordSet) {
	for spelling := range strings.SplitSeq(list, "/") {
		w, ok := m.vocabulary[spelling]
		if !ok {
			w = word(len(m.vocabulary))
			m.vocabulary[spelling] = w
		}
		set[w/64] |= 1 << (w % 64)
	}
	return set
}
