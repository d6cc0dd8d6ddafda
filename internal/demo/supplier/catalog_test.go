package supplier

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// example returns the catalogue in the docs.
func example(t *testing.T) string {
	t.Helper()
	_, rest, _ := strings.Cut(string(must(os.ReadFile("../../../docs/supplier.md"))), "```json")
	block, _, _ := strings.Cut(rest, "```")
	return strings.TrimSpace(block)
}

func save(t *testing.T, data string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "catalog.json")
	if err := os.WriteFile(path, []byte(data), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestCatalogAsPeopleSaveIt(t *testing.T) {
	clean := must(loadCatalog(save(t, example(t))))
	if clean.Flights[0].Destination != "São Paulo" || must(clean.city("city", "sao-paulo")) != "São Paulo" {
		t.Errorf("got %+v", clean)
	}
	saved := "\ufeff\r\n" + strings.ReplaceAll(example(t), "\n", "\r\n") + "\r\n\r\n"
	if got := must(loadCatalog(save(t, saved))); !reflect.DeepEqual(got, clean) {
		t.Errorf("got %+v", got)
	}
}

func TestCatalogFaults(t *testing.T) {
	for _, c := range []struct{ old, new, says string }{
		{example(t), "", "empty"},
		{example(t), "null", "cities is required"},
		{example(t), "[]", "must be an object"},
		{`"seats": 90`, `"seats": 90,`, "trailing comma"},
		{`"rooms": 12`, `"rooms": 12, "rooms": 1`, `duplicate key "rooms"`},
		{`"rooms"`, `"room"`, `unknown field "room"`},
		{`9000`, `90.00`, "hotels.nightly_cents must be a whole number (line 4)"},
		{`9000`, `-1`, "hotels[0].nightly_cents must be at least 1"},
		{`"08:00"`, `"8am"`, "flights[0].departs must be a time"},
		{`"sao-ipe"`, `"Pick me"`, "hotels[0].id must be"},
		{`"rec-sao"`, `"sao-ipe"`, `flights[0].id repeats "sao-ipe"`},
		{`"origin": "Recife"`, `"origin": "Natal"`, `flights[0].origin is "Natal": add it to cities`},
		{`["GRU"]`, `["GRU", "RECIFE"]`, `cities[1] has a name that already means "São Paulo"`},
		{"Ipê", "Ip\xea", "line 4 is not UTF-8"},
	} {
		path := save(t, strings.Replace(example(t), c.old, c.new, 1))
		if _, err := loadCatalog(path); !strings.Contains(fmt.Sprint(err), c.says) || !strings.HasPrefix(err.Error(), path) {
			t.Errorf("%s: got %v, want %s", c.new, err, c.says)
		}
	}
}

func TestBuiltInCatalogJoinsEveryPairOfCities(t *testing.T) {
	c := must(loadCatalog(""))
	for _, from := range c.Cities {
		for _, to := range c.Cities {
			flies := slices.ContainsFunc(c.Flights, func(f flight) bool { return f.Origin == from.Name && f.Destination == to.Name })
			if flies == (from.Name == to.Name) {
				t.Errorf("%s to %s: flies is %v", from.Name, to.Name, flies)
			}
		}
	}
}
