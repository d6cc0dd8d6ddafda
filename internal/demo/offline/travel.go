package offline

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
)

const properName = `(\p{Lu}[\p{L}'-]+(?: \p{Lu}[\p{L}'-]+)*)`

var (
	cityWords    = regexp.MustCompile(`\b(?i:in|to) ` + properName)
	guestWords   = regexp.MustCompile(`\b(?i:for|I am|I'm|name is) ` + properName)
	dayWords     = regexp.MustCompile(`\b\d{4}-\d\d-\d\d\b`)
	arrivalWords = regexp.MustCompile(`(?i)\b(arriv|check[ -]?in\b|get (in|there))`)
	questionWord = regexp.MustCompile(`(?i)^\s*(what|which|when|where|who|how|did|is)\b`)
	refusalWords = regexp.MustCompile(`(?i)\b(no|not|none|neither)\b`)
)

// A room is an offer. Its name and description are references, unless they were shown.
type room struct {
	ID                string
	Name, Description json.RawMessage
	Price             float64
}

// A reservation is the arguments of a booking, and the id that it got.
type reservation struct {
	ID, Checkin, Checkout string
	Hotel                 string `json:"hotel_id"`
	Guest                 string `json:"guest_name"`
	Price                 float64
}

// A talk is a thread with the travel assistant, read from its start.
type talk struct {
	// city and days are those of the stay that has not been searched for yet.
	city, guest string
	days        []string
	// stay is the last one that was searched for, and rooms what was found.
	stay   reservation
	rooms  []room
	names  map[string]string
	booked []reservation

	// message is the newest one. Since then, the last call was of tool, and the user gave the answers.
	message, tool string
	last          result
	answers       []string
}

func readTalk(messages []openai.ChatCompletionMessage) talk {
	t, calls := talk{names: map[string]string{}}, map[string]openai.FunctionCall{}
	for _, m := range messages {
		for _, c := range m.ToolCalls {
			calls[c.ID] = c.Function
		}
		switch m.Role {
		case openai.ChatMessageRoleUser:
			t.hear(chat{user: m.Content}.input("message"))
		case openai.ChatMessageRoleTool:
			t.see(calls[m.ToolCallID], result{fakemodel.Unfence(m.Content), strings.HasPrefix(m.Content, "Error:")})
		}
	}
	return t
}

func (t *talk) hear(message string) {
	t.message, t.tool, t.last, t.answers = message, "", result{}, nil
	if questionWord.MatchString(message) && len(t.booked) > 0 && !dayWords.MatchString(message) {
		return
	}
	if found := cityWords.FindStringSubmatch(message); found != nil {
		t.city = found[1]
	}
	if found := guestWords.FindStringSubmatch(message); found != nil {
		t.guest = found[1]
	}
	if days := dayWords.FindAllString(message, 2); len(days) == 2 {
		t.days = days
	}
}

func (t *talk) see(c openai.FunctionCall, r result) {
	if t.tool, t.last = c.Name, r; r.failed {
		return
	}
	switch c.Name {
	case "find_hotels":
		t.stay, t.rooms = decode[reservation](c.Arguments), decode[struct{ Hotels []room }](r.text).Hotels
		t.city, t.days = "", nil
		for _, h := range t.rooms {
			t.names[h.ID] = shown(string(h.Name))
		}
	case "ask_user":
		t.answers = append(t.answers, shown(r.text))
	case "book_hotel":
		b := decode[reservation](c.Arguments)
		b.ID = cmp.Or(reference(r.text), decode[reservation](r.text).ID)
		t.booked, t.guest = append(t.booked, b), b.Guest
	}
}

// shown returns the reference that stands for a text, or else the text.
func shown(value string) string { return cmp.Or(reference(value), decode[string](value), value) }

func say(format string, args ...any) fakemodel.Reply {
	return fakemodel.Reply{Content: fmt.Sprintf(format, args...)}
}

// travel searches once it knows a city and two dates, asks which hotel, and books
// it. Anything else it takes for a question about the last booking.
func travel(t talk) fakemodel.Reply {
	switch {
	case t.last.failed && t.tool == "book_hotel":
		return say("The booking did not go through, so nothing is reserved.")
	case t.last.failed:
		return say("I could not do that. %s", t.last.text)
	case t.tool == "book_hotel":
		return say("Done. %s", t.lastBooking())
	case t.tool == "hotel_notes":
		return say("The hotel writes: %s", shown(t.last.text))
	case t.tool == "find_hotels":
		return t.offer()
	case t.tool == "ask_user":
		return t.book()
	case t.city != "" && t.days != nil:
		return call("find_hotels", object{"city": t.city, "checkin": t.days[0], "checkout": t.days[1]})
	case t.city != "" && cityWords.MatchString(t.message):
		return say("When do you arrive in %s, and when do you leave? Write both as YYYY-MM-DD.", t.city)
	case t.days != nil && dayWords.MatchString(t.message):
		return say("Where to? Write it as in \"to Lisbon\".")
	case len(t.booked) == 0:
		return say("Nothing is booked yet. Give me a city and two dates, as in \"a room in Lisbon from 2027-05-14 to 2027-05-17\".")
	case arrivalWords.MatchString(t.message):
		return call("hotel_notes", object{"hotel_id": t.booked[len(t.booked)-1].Hotel})
	}
	return say("%s", t.lastBooking())
}

func (t talk) lastBooking() string {
	b := t.booked[len(t.booked)-1]
	return fmt.Sprintf("%s has a room at %s from %s to %s, for €%.2f. The reservation is %s.",
		b.Guest, cmp.Or(t.names[b.Hotel], b.Hotel), b.Checkin, b.Checkout, b.Price, b.ID)
}

// offer lists the rooms, and asks for one by its number or id.
func (t talk) offer() fakemodel.Reply {
	if len(t.rooms) == 0 {
		return say("I found no room there on these dates.")
	}
	lines, choices := []string{"These are free:"}, []string{}
	for i, h := range t.rooms {
		lines = append(lines, fmt.Sprintf("%d. %s, €%.2f. %s", i+1, t.names[h.ID], h.Price, shown(string(h.Description))))
		choices = append(choices, fmt.Sprintf("%d (%s)", i+1, h.ID))
	}
	reply := call("ask_user", object{"question": "Which hotel shall I book: " + strings.Join(choices, ", ") + ", or none?"})
	reply.Content = strings.Join(lines, "\n")
	return reply
}

// book takes the first answer for the hotel, and a second for the guest's name.
func (t talk) book() fakemodel.Reply {
	chosen, ok := t.choice()
	if len(t.answers) > 1 {
		t.guest = strings.TrimSpace(t.answers[1])
	}
	switch {
	case !ok:
		return say("That names no one hotel of these, so I have booked nothing.")
	case t.guest == "" && len(t.answers) > 1:
		return say("I need a name, so I have booked nothing.")
	case t.guest == "":
		return call("ask_user", object{"question": "Under what name?"})
	}
	return call("book_hotel", object{
		"hotel_id": chosen.ID, "checkin": t.stay.Checkin, "checkout": t.stay.Checkout, "price": chosen.Price, "guest_name": t.guest,
	})
}

// choice returns the one room that the answer names: by its number, the end of its id, or as the cheapest.
func (t talk) choice() (room, bool) {
	words := strings.FieldsFunc(strings.ToLower(t.answers[0]), func(r rune) bool { return strings.ContainsRune(" .,!()-", r) })
	var named []room
	for i, h := range t.rooms {
		if slices.Contains(words, strconv.Itoa(i+1)) || slices.Contains(words, h.ID[strings.LastIndex(h.ID, "-")+1:]) || i == 0 && slices.Contains(words, "cheapest") {
			named = append(named, h)
		}
	}
	if len(named) != 1 || refusalWords.MatchString(t.answers[0]) {
		return room{}, false
	}
	return named[0], true
}
