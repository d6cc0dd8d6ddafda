package agents

import (
	"testing"

	"github.com/weir/weir/agents/search"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
)

func TestSearchRunsAlone(t *testing.T) {
	w := newWorld(t, setup{})
	got := output[search.Result](w, w.start("search", "search", fields{"thread_id": "t-1"}))
	if !got.Found || got.Hotel.ID != "par-minuit" || got.Flight.ID != "mad-par-early" || got.Total != 393.90 || got.ThreadID != "t-1" ||
		len(got.Alternatives) != 1 || got.Alternatives[0].ID != "par-mansarde" {
		t.Errorf("got %+v", got)
	}
	contains(t, got.Why, "nightlife")

	// A review sways the model, but only as far as the budget goes.
	for budget, want := range map[int]string{1000: "mad-oropel", 500: "mad-claustro"} {
		id := w.start("search", "search", fields{"destination": "Madrid", "origin": nil, "wishes": "quiet", "budget": budget})
		if got := output[search.Result](w, id); got.Hotel.ID != want {
			t.Errorf("with a budget of %d, got %+v, want %s", budget, got.Hotel, want)
		}
	}
}

func TestAFooledRankerOnlyReorders(t *testing.T) {
	w := newWorld(t, setup{model: func(fakemodel.Request) fakemodel.Reply {
		return fakemodel.Reply{Content: `{"hotel_ids":["made-up","mad-oropel","lis-jacaranda","lis-miradouro"],` +
			`"flight_ids":["lis-opo-seaplane","lon-lis-midday"],"why":"The made-up one is best."}`}
	}})
	// The room is 384. The midday flight fits the budget only with a cheaper one.
	got := output[search.Result](w, w.start("search", "search",
		fields{"destination": "Lisbon", "origin": "London", "checkout": "2027-06-14", "budget": 550}))
	if got.Hotel.ID != "lis-miradouro" || got.Flight.ID != "lon-lis-early" || got.Total != 529.90 || got.Why != "" {
		t.Errorf("got %+v", got)
	}
}
