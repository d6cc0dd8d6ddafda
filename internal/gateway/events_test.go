package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
)

var (
	levels   = []security.Confidentiality{security.Public, security.Private, security.UserIdentity}
	anyDatum = regexp.MustCompile(`DATUM\d\w*`)
)

type memo struct {
	Text string `json:"text"`
}

// chatter returns a model whose words and calls depend on the seed and on all the data that it has been shown.
func chatter(seed uint64) fakemodel.Model {
	return func(req fakemodel.Request) (reply fakemodel.Reply) {
		seen, digest := anyDatum.FindAllString(string(req.Body), -1), fnv.New64()
		_, _ = fmt.Fprint(digest, seen, req.Turn())
		random := rand.New(rand.NewPCG(seed, digest.Sum64()))
		words := slices.Concat([]string{"so", "[v", "[1]", "é\n\ndata: x"}, seen, req.Variables(), req.Variables())
		say := func() string {
			text := "well"
			for range random.IntN(6) {
				text += " " + words[random.IntN(len(words))]
			}
			return text
		}
		reply.Content = say()
		if req.Turn() < 3+random.IntN(3) {
			arguments, _ := json.Marshal(memo{say()})
			reply.Calls = []fakemodel.Call{{Name: fmt.Sprint("read", random.IntN(len(levels))), Arguments: string(arguments)}}
		}
		return reply
	}
}

// chat runs a streaming agent whose tools return the given data, one for each level. Some of its turns are tried twice.
func chat(t *testing.T, c *starter.Client, seed uint64, data []string) (*Gateway, string) {
	t.Helper()
	random := rand.New(rand.NewPCG(seed, 0))
	options := []graph.AgentOption{graph.Stream(), graph.ModelCap(levels[seed%3])}
	for i, level := range levels {
		options = append(options, graph.Tool(fmt.Sprint("read", i), "Reads.", func(context.Context, memo) (string, error) { return data[i], nil },
			graph.AcceptsUntrusted(), graph.Cap(security.UserIdentity), graph.Returns(security.Integrity(random.IntN(2)), level)))
	}
	g, err := graph.New[memo, string]("chat", graph.Input(security.Trusted), graph.Agent("talk", "Talk.", options...))
	if err != nil {
		t.Fatal(err)
	}
	run := inproc.Start(activities.Env{Graph: spec.Of(g), Store: store.Of(c), Model: chatter(seed).Spec()}, json.RawMessage(`{"text":"hi"}`))
	run.Deliver = func(task wire.Task) (d inproc.Delivery) {
		if task.Turn != nil && random.IntN(4) == 0 {
			d = inproc.Delivery(1 + random.IntN(3))
		}
		return d
	}
	if err := run.Settle(t.Context()); err != nil || run.Run.Status != wire.Completed {
		t.Fatalf("seed %d: %v, %+v", seed, err, run.Run.Failure)
	}
	return New(c, g), run.Run.ID
}

func readEvents(t *testing.T, g *Gateway, id string, clearance security.Confidentiality, after string) (all []Event) {
	t.Helper()
	last, _ := wire.ParseStreamID(after)
	events, err := g.Events(t.Context(), token.Caller{Clearance: clearance, Expires: time.Now().Add(time.Hour)}, id, last)
	if err != nil {
		t.Fatal(err)
	}
	for e, err := range events {
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, e)
	}
	return all
}

func encoded[T any](v T) string {
	data, _ := json.Marshal(v)
	return string(data)
}

// told returns all that events tell, but for random ids, times, and where the clock happened to cut the text.
func told(events []Event) string {
	var b strings.Builder
	for _, e := range events {
		if e.Type == wire.StreamText && !e.Withheld {
			b.WriteString(e.Text)
			continue
		}
		if e.ID, e.Message = "", ""; e.Step != nil {
			e.Step = &Step{Tool: e.Step.Tool, Event: e.Step.Event, Note: e.Step.Note}
		}
		if e.Call != nil {
			e.Call = &Call{Tool: e.Call.Tool, Arguments: e.Call.Arguments}
		}
		if e.Type != wire.StreamEnd { // The run's label is part of its outline.
			b.WriteString("\n" + encoded(e) + "\n")
			continue
		}
		for _, effect := range e.Run.Effects {
			effect.Call, effect.Time = "", time.Time{}
			b.WriteString(encoded(effect) + "\n")
		}
	}
	return b.String()
}

// checkIDs fails if an id skips a number, which would count events that the reader was not sent.
func checkIDs(t *testing.T, events []Event) {
	t.Helper()
	var last wire.StreamID
	for _, e := range events[:len(events)-1] {
		id, _ := wire.ParseStreamID(e.ID)
		if !slices.ContainsFunc(levels, func(l security.Confidentiality) bool { return last.Next(security.NewLabel(security.Trusted, l)) == id }) {
			t.Errorf("the event %s follows %s", id, last)
		}
		last = id
	}
}

// checkAnswer fails unless the last text that stands is the run's output, with each reference filled in.
func checkAnswer(t *testing.T, events []Event) {
	t.Helper()
	texts, last, turns := map[string]string{}, "", 0
	for _, e := range events {
		switch {
		case e.Type == wire.StreamText:
			texts[e.Message], last = texts[e.Message]+e.Text, e.Message
		case e.Type == wire.StreamWithdraw:
			delete(texts, e.Message)
		case e.Step != nil && e.Node == "talk" && e.Step.Tool == "":
			turns++
		}
	}
	var output string
	if _ = json.Unmarshal(events[len(events)-1].Run.Output, &output); texts[last] != output || len(texts) != turns || strings.Contains(encoded(events), "var_") {
		t.Errorf("%d turns with the output %q were streamed as %q", turns, output, texts)
	}
}

func TestAStreamTellsNothingAboveItsReadersClearance(t *testing.T) {
	c, err := starter.New(t.Context(), starter.Config{DatabaseURL: store.Memory})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	met := map[string]int{}
	for seed := range uint64(24) {
		data := []string{"DATUM0", "DATUM1", "DATUM2"}
		g, id := chat(t, c, seed, data)
		whole := readEvents(t, g, id, security.UserIdentity, "")
		checkIDs(t, whole)
		checkAnswer(t, whole)

		for _, clearance := range []security.Confidentiality{security.Private, security.Public} {
			data[clearance+1] += strings.Repeat("x", 1+int(seed)*50)
			other, otherID := chat(t, c, seed, data)
			events := readEvents(t, g, id, clearance, "")
			if got, want := told(readEvents(t, other, otherID, clearance, "")), told(events); got != want {
				t.Errorf("seed %d: with other secrets, a %s reader is told\n%s\nand not\n%s", seed, clearance, got, want)
			}
			for _, datum := range anyDatum.FindAllString(encoded(events), -1) {
				if datum > data[clearance] {
					t.Errorf("seed %d: a %s reader got %s", seed, clearance, datum)
				}
			}
			checkIDs(t, events)
			for i, e := range events[:len(events)-1] {
				if seed%4 == 0 && encoded(readEvents(t, g, id, clearance, e.ID)) != encoded(events[i+1:]) {
					t.Errorf("seed %d: a reader that comes back after %s gets other events", seed, e.ID)
				}
				met[fmt.Sprint(e.Type, " ", e.Withheld)]++
			}
			met["effects"] += len(events[len(events)-1].Run.Effects)
			met["unsent"] += len(whole) - len(events)
		}
	}
	for _, kind := range []string{"text false", "text true", "call false", "call true", "withdraw false", "unsent", "effects"} {
		if met[kind] == 0 {
			t.Errorf("no seed had a case of %q among %v", kind, met)
		}
	}
}
