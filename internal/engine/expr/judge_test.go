package expr

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

type raw = json.RawMessage

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestConditions(t *testing.T) {
	data := map[string]raw{
		"input":   raw(`{"i":0,"budget":99.5,"id":9007199254740993,"a.b":1,"*":2}`),
		"list":    raw(`{"hotels":[{"price":80,"tags":["spa"]},{"price":120.5}]}`),
		"error.x": raw(`"sold out"`),
	}
	for source, reads := range map[string]string{
		`list.hotels[0].price < input.budget`:                  "[list.hotels.0.price input.budget]",
		`list["hotels"][1].price > 120 && input.i == input.i`:  "[list.hotels.1.price input.i]",
		`list.hotels[input.i].price == 80`:                     "[list.hotels input.i]",
		`list.hotels.exists(h, h.price > input.budget)`:        "[list.hotels input.budget]",
		`list.hotels.all(input, input.price > 0)`:              "[list.hotels]",
		`input.exists(input, input == "id")`:                   "[input]",
		`has(input.budget) && !has(input.no.such)`:             "[input.budget input.no.such]",
		`has(list.hotels[input.i].tags) && input.none == null`: "[list.hotels input.i input.none]",
		`"id" in input`:                                            "[input]",
		`input["a.b"] == 1 && input["*"] == 2`:                     "[input]",
		`input.id != 9007199254740992`:                             "[input.id]",
		`{input.i: [input.budget]}[0][0] > 1`:                      "[input.i input.budget]",
		`error.x.upperAscii().startsWith("SOLD")`:                  "[error.x]",
		`type(input.i) == int && double(input.i) + 0.5 < 1`:        "[input.i]",
		`timestamp("2026-01-02T00:00:00Z").getFullYear() == 2026 `: "[]",
	} {
		c, err := Condition(source, []string{"input", "error", "list"})
		if err != nil {
			t.Errorf("%s: %v", source, err)
			continue
		}
		var values []raw
		for _, read := range c.Reads {
			values = append(values, partOf(data[read.Root], read.Path))
		}
		if holds, err := c.Test(t.Context(), values); !holds || fmt.Sprint(c.Reads) != reads {
			t.Errorf("%s is %v, %v and reads %v; want true and %s", source, holds, err, c.Reads, reads)
		}
	}
}

func TestConditionsThatFail(t *testing.T) {
	long := raw("[" + strings.Repeat("1,", 300) + "1]")
	for source, want := range map[string]string{
		`input.all(a, input.all(b, input.all(c, a == c)))`: "cost limit",
		`input`:     "not true or false",
		`input > 1`: "no such overload",
	} {
		c := must(Condition(source, []string{"input"}))
		if holds, err := c.Test(t.Context(), []raw{long}); holds || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s is %v, %v; want %s", source, holds, err, want)
		}
	}
}
