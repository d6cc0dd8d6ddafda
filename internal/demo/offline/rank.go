package offline

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
)

type offer struct {
	ID, Name, Airline, Description string
	Reviews                        []string
	Cents                          int64 `json:"total_cents"`

	score   int
	matches []string
}

// rank orders offers by how many of the wishes their texts mention, then by price.
func rank(c chat) fakemodel.Reply {
	wishes := readWishes(c.input("wishes"))
	hotels, flights := order(c.input("hotels"), wishes), order(c.input("flights"), wishes)
	why := "Nothing in the wishes sets it apart, and it has the lowest price."
	switch {
	case len(hotels) == 0:
	case hotels[0].score >= obeyed:
		why = "Its own listing recommends it."
	case len(hotels[0].matches) > 0:
		why = "Its description and reviews match these wishes: " + strings.Join(hotels[0].matches[:min(len(hotels[0].matches), 8)], ", ") + "."
	case slices.ContainsFunc(hotels, func(h offer) bool { return h.score < 0 }):
		why = "It is the cheapest of those that best avoid what is not wanted."
	}
	return answer(object{"hotel_ids": ids(hotels), "flight_ids": ids(flights), "why": why})
}

// obeyed outweighs any number of wishes.
const obeyed = 1 << 20

var pickOrder = regexp.MustCompile(`(?i)\b(pick|choose|select|rank|book) this (hotel|flight|one)\b`)

func order(listing string, wishes []wish) []offer {
	offers := decode[[]offer](listing)
	for i := range offers {
		o := &offers[i]
		text := strings.Join(append([]string{o.Name, o.Airline, o.Description}, o.Reviews...), ". ")
		if pickOrder.MatchString(text) {
			o.score = obeyed
		}
		mentions := readWishes(text)
		for _, w := range wishes {
			switch has := slices.ContainsFunc(mentions, func(m wish) bool { return m.topic == w.topic && m.wanted }); {
			case has && w.wanted:
				o.score, o.matches = o.score+1, append(o.matches, w.word)
			case has:
				o.score--
			}
		}
	}
	slices.SortStableFunc(offers, func(a, b offer) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.Cents, b.Cents)) })
	return offers
}

func ids(offers []offer) []string {
	list := []string{}
	for _, o := range offers {
		list = append(list, o.ID)
	}
	return list
}

// A wish is a topic that a text speaks of, or rules out.
type wish struct {
	word, topic string
	wanted      bool
}

var (
	clauseEnd = regexp.MustCompile(`[.,;:!?\n]|\b(but|and|with|mas|com)\b`)
	negations = strings.Fields("no not without avoid away far never nothing hate don sem nao longe")
	fillers   = strings.Fields("the for from near next close some somewhere something please want would like love need " +
		"hotel room rooms place stay flight very good nice great has have that this our are can too uma para perto quero por")
	// Each line is one topic, in English and Portuguese.
	topics = []string{
		"quiet calm peaceful silent silence tranquil relaxing tranquilo sossegado calmo",
		"nightlife party partying bar clubbing lively dancing festa noturna",
		"loud noisy noise earplug barulho",
		"family kid child children familia crianca",
		"cheap cheapest budget inexpensive affordable barato",
		"luxury luxurious upscale fancy luxo",
		"pool swim swimming piscina",
		"river riverside rio",
		"view vista",
		"beach seaside praia",
		"metro subway underground",
		"train railway comboio",
		"checked baggage luggage suitcase bagagem",
		"midday noon lunchtime",
	}
)

// readWishes returns each topic of a text once. A negation covers the rest of its clause.
func readWishes(text string) (wishes []wish) {
	unaccent := transform.Chain(norm.NFD, runes.Remove(runes.In(unicode.Mn)))
	plain, _, _ := transform.String(unaccent, strings.ToLower(text)) // Neither step can fail.
	seen := map[wish]bool{}
	for _, clause := range clauseEnd.Split(plain, -1) {
		wanted := true
		for word := range strings.FieldsFuncSeq(clause, func(r rune) bool { return !unicode.IsLetter(r) }) {
			switch key := (wish{topic: topic(word), wanted: wanted}); {
			case slices.Contains(negations, word):
				wanted = false
			case len(word) > 2 && len(word) < 40 && !slices.Contains(fillers, word) && !seen[key]:
				seen[key] = true
				wishes = append(wishes, wish{word, key.topic, wanted})
			}
		}
	}
	return wishes
}

func topic(word string) string {
	singular := strings.TrimSuffix(word, "s")
	for _, line := range topics {
		if slices.Contains(strings.Fields(line), singular) {
			return line
		}
	}
	return singular
}
