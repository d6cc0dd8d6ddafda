package console

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/weir/weir/security"
)

const (
	// maxWords bounds the work of a search. Later words are ignored.
	maxWords = 16
	// A row shows up to maxFacts of its facts, each cut to maxFact characters.
	maxFacts = 8
	maxFact  = 48
)

// A fact is one field of a value. It is made only of what the visitor may read,
// so neither a row nor a search can tell anything else.
type fact struct {
	Name, Text string
	// Found says that a word of the search is in it.
	Found bool
	level security.Confidentiality
}

// facts returns the fields of an object, or any other value as one fact with the given name.
func (v *visit) facts(name string, value security.Value) (facts []fact) {
	value = security.Withhold(value, v.Who.Clearance)
	fields, isObject := value.Fields()
	if !isObject || name != "" {
		fields = map[string]security.Value{name: value}
	}
	for name, field := range fields {
		if !field.IsNull() && field.String() != "" {
			facts = append(facts, fact{Name: name, Text: field.String(), level: field.Container().Label().Confidentiality()})
		}
	}
	return facts
}

// fold removes case and accents, so that "joao" finds "João".
func fold(s string) string {
	return strings.Map(func(r rune) rune {
		if r >= utf8.RuneSelf && unicode.Is(unicode.Mn, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFD.String(s))
}

func searchWords(search string) []string {
	words := strings.Fields(fold(search))
	return words[:min(len(words), maxWords)]
}

// matches reports whether each word is in some name or fact.
func matches(words, names []string, facts []fact) bool {
	if len(words) == 0 {
		return true
	}
	texts := slices.Clone(names)
	for _, f := range facts {
		texts = append(texts, f.Text)
	}
	all := fold(strings.Join(texts, " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(all, word) })
}

// telling returns the facts that best tell one row from another: those that were searched
// for, then the most confidential, which tend to name a person, then words before numbers.
func telling(facts []fact, words []string) []fact {
	for i := range facts {
		f := &facts[i]
		f.Found = slices.ContainsFunc(words, func(word string) bool { return strings.Contains(fold(f.Text), word) })
		if head, rest := cutAt(strings.Join(strings.Fields(f.Text), " "), maxFact); rest == "" {
			f.Text = head
		} else {
			f.Text = head + "…"
		}
	}
	wordy := func(f fact) bool { return strings.IndexFunc(f.Text, unicode.IsLetter) == 0 }
	slices.SortFunc(facts, func(a, b fact) int {
		return cmp.Or(trueFirst(a.Found, b.Found), cmp.Compare(b.level, a.level), trueFirst(wordy(a), wordy(b)), cmp.Compare(a.Name, b.Name))
	})
	return facts[:min(len(facts), maxFacts)]
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
