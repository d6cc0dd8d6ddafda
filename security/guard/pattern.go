package guard

import (
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A rule is a kind of attack and the patterns that show it, one on each line.
// A pattern is a sequence of these, with spaces between them:
//
//	a/b/c        any one of these words, folded; or one of the marks : < > [ ] @
//	ACCOUNT      a long number; PATH starts an absolute path; HIDDEN is tag characters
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
	words              wordSet
	anyWord            bool
	minPause, maxPause pause
	lookahead          bool   // It takes what is not in words, and is no part of the match.
	rule               string // set if a match may end here
	next               []*state
	id                 int
}

type wordSet []bool

func (s wordSet) has(w word) bool { return int(w) < len(s) && s[w] }

// A matcher is a table of rules as one nondeterministic automaton over tokens.
type matcher struct {
	vocabulary map[string]word
	marks      [128]word
	triggers   [][]*state // for each word, the states that can start a match with it
	vetoes     wordSet
	states     int
	sets       map[string]wordSet
	searches   sync.Pool
}

// A fragment is part of a pattern in Glushkov's construction.
type fragment struct {
	first, last []*state
	optional    bool
}

func (f fragment) then(g fragment) fragment {
	for _, s := range f.last {
		s.next = append(s.next, g.first...)
	}
	joined := fragment{f.first, g.last, f.optional && g.optional}
	if f.optional {
		joined.first = slices.Concat(f.first, g.first)
	}
	if g.optional {
		joined.last = slices.Concat(f.last, g.last)
	}
	return joined
}

// compile panics on a malformed pattern. The tables are fixed, so any test shows it.
func compile(rules []rule) *matcher {
	m := &matcher{
		vocabulary: map[string]word{"": unknownWord, "ACCOUNT": accountWord, "PATH": pathWord, "HIDDEN": hiddenWord},
		sets:       map[string]wordSet{},
	}
	var first []*state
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
	m.triggers = make([][]*state, len(m.vocabulary))
	for _, s := range first {
		for w, in := range s.words {
			if in {
				m.triggers[w] = append(m.triggers[w], s)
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
		all = fragment{slices.Concat(all.first, f.first), slices.Concat(all.last, f.last), all.optional || f.optional}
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
			f = m.add(state{anyWord: true}).then(f)
			f.last, f.optional = append(f.last, f.first[0]), true
		}
	case core == "END":
		f = m.add(state{lookahead: true, anyWord: true})
	case core[0] == '!':
		f = m.add(state{lookahead: true, words: m.wordSet(core[1:])})
	default:
		f = m.add(state{words: m.wordSet(core)})
	}
	for _, s := range f.first {
		s.minPause = max(s.minPause, pause(strings.Count(term, "^"))) //nolint:gosec // At most two.
		if term[0] == '+' {
			s.maxPause = fullStop
		}
	}
	if suffix == '*' {
		f.then(f)
	}
	f.optional = f.optional || suffix == '?' || suffix == '*'
	return f, rest
}

func (m *matcher) add(s state) fragment {
	s.id, s.maxPause = m.states, linePause
	m.states++
	return fragment{first: []*state{&s}, last: []*state{&s}}
}

func (m *matcher) wordSet(list string) wordSet {
	if set, ok := m.sets[list]; ok {
		return set
	}
	set := make(wordSet, len(m.vocabulary)+strings.Count(list, "/")+1)
	for spelling := range strings.SplitSeq(list, "/") {
		w, ok := m.vocabulary[spelling]
		if !ok {
			w = word(len(m.vocabulary)) //nolint:gosec // The tables have some two thousand words.
			m.vocabulary[spelling] = w
		}
		set[w] = true
	}
	m.sets[list] = set
	return set
}
