package graph

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

type (
	note struct {
		Title string `json:"title"`
		Body  string `json:"body" weir:"untrusted"`
	}
	thread struct {
		Body    string   `json:"body" weir:"untrusted"`
		Replies []thread `json:"replies,omitempty"`
	}
	// A folder and a file hold each other, and only the file has a tag.
	folder struct {
		Name string `json:"name"`
		File *file  `json:"file,omitempty"`
	}
	file struct {
		Text    string  `json:"text" weir:"private"`
		Archive *folder `json:"archive,omitempty"`
	}
	// card and pin encode themselves, so no path leads to their fields.
	card struct {
		Number string `weir:"user_identity"`
	}
	pin struct {
		digits string `weir:"private"`
	}
)

func (c card) MarshalJSON() ([]byte, error) { return json.Marshal([]string{"card", c.Number}) }

func (p pin) MarshalText() ([]byte, error) { return []byte(p.digits), nil }

// labels returns a trusted tool's result, with each labelled part replaced by its label.
func labels[Out any](t *testing.T, out Out) string {
	t.Helper()
	tool := Tool("t", "", func(context.Context, query) (Out, error) { return out, nil }, Returns(security.Trusted, security.Public))
	g, err := New[query, Out]("g", Input(security.Trusted), Step("a", tool))
	if err != nil {
		return err.Error()
	}
	built := spec.Of(g).Tools["t"]
	data, err := built.Run(t.Context(), []byte("{}"))
	if err != nil {
		t.Fatal(err)
	}
	v := security.NewValue(data, security.Taint{})
	for _, m := range built.Marks {
		v = v.Mark(m.Path, security.Source(m.Label, security.Hop{}), m.Hidden)
	}
	reader := security.Reader{AutoHide: true, Hide: func(part security.Value) json.RawMessage { return []byte(part.Taint().Label().String()) }}
	return string(reader.Show(v).JSON())
}

func TestTags(t *testing.T) {
	n := note{"a", "b"}
	const marked = `{"body":untrusted/public,"title":"a"}`
	type (
		embedded struct{ note }
		pointer  struct{ *note }
		named    struct {
			note `json:"inner"`
		}
		several struct {
			Plain  string `weir:"untrusted, private"`
			Dash   string `json:"-," weir:"private"` //nolint:staticcheck // A field that is named "-".
			Quiet  string `json:",omitempty" weir:"hidden"`
			Gone   string `json:"-" weir:"user_identity"`
			Nested note   `json:"n" weir:"private"`
		}
		wallet struct {
			Owner string `json:"owner"`
			Card  card   `json:"card"`
		}
	)
	for name, row := range map[string][2]string{
		"a field":             {labels(t, n), marked},
		"behind a pointer":    {labels(t, &n), marked},
		"in lists and maps":   {labels(t, map[string][][1]*note{"k": {{&n}}}), `{"k":[[` + marked + `]]}`},
		"embedded":            {labels(t, embedded{n}), marked},
		"an embedded pointer": {labels(t, pointer{&n}), marked},
		"names and words":     {labels(t, several{Quiet: "q"}), `{"-":trusted/private,"Plain":untrusted/private,"Quiet":trusted/public,"n":untrusted/private}`},
		"recursive":           {labels(t, thread{"a", []thread{{"b", []thread{{Body: "c"}}}}}), `{"body":untrusted/public,"replies":[untrusted/public]}`},
		"mutually recursive": {
			labels(t, folder{"top", &file{"a", &folder{"zip", &file{Text: "b"}}}}),
			`{"file":{"archive":trusted/private,"text":trusted/private},"name":"top"}`,
		},
		"self-encoding":                   {labels(t, wallet{"ana", card{"4111"}}), `{"card":trusted/user_identity,"owner":"ana"}`},
		"promoted self-encoding":          {labels(t, struct{ card }{card{"4111"}}), `trusted/user_identity`},
		"self-encoding, field unexported": {labels(t, []pin{{"1234"}}), `[trusted/private]`},
		"self-encoding, as a map's key":   {labels(t, map[pin]int{{"1234"}: 1}), `trusted/private`},
	} {
		if row[0] != row[1] {
			t.Errorf("%s: got %s, want %s", name, row[0], row[1])
		}
	}
	if got := labels(t, named{n}); got != `{"inner":`+marked+`}` && !strings.Contains(got, "embedded") {
		t.Errorf("an embedded field with a JSON name is neither labelled nor refused for what it is: %s", got)
	}
}
