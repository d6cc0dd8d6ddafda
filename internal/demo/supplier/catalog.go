package supplier

import (
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/internal/text"
)

const maxCatalog = 4 << 20

//go:embed catalog.json
var builtIn []byte

type catalog struct {
	Cities  []city   `json:"cities" validate:"required,min=1,dive"`
	Hotels  []hotel  `json:"hotels" validate:"required,min=1,dive"`
	Flights []flight `json:"flights" validate:"dive"`

	// canonical maps each folded name and alias to its city's name.
	canonical map[string]string
}

type city struct {
	Name    string   `json:"name" validate:"required,line,max=100"`
	Aliases []string `json:"aliases" validate:"dive,required"`
}

type hotel struct {
	ID           string   `json:"id" validate:"slug"`
	City         string   `json:"city" validate:"required"`
	Name         string   `json:"name" validate:"required"`
	Description  string   `json:"description"`
	Reviews      []string `json:"reviews"`
	ArrivalNotes string   `json:"arrival_notes"`
	NightlyCents int64    `json:"nightly_cents" validate:"min=1,max=100000000"`
	Rooms        int      `json:"rooms" validate:"min=1"`
}

// A flight is a return trip, flown every day.
type flight struct {
	ID          string `json:"id" validate:"slug"`
	Origin      string `json:"origin" validate:"required"`
	Destination string `json:"destination" validate:"required"`
	Airline     string `json:"airline" validate:"required"`
	Description string `json:"description"`
	Departs     string `json:"departs" validate:"clock"`
	Returns     string `json:"returns" validate:"clock"`
	TotalCents  int64  `json:"total_cents" validate:"min=1,max=100000000"`
	Seats       int    `json:"seats" validate:"min=1"`
}

func loadCatalog(path string) (*catalog, error) {
	data := builtIn
	var err error
	if path != "" {
		if data, err = text.ReadFile(path, maxCatalog); err != nil {
			return nil, err
		}
	}
	c, err := decode[catalog](data)
	if err == nil {
		err = c.link()
	}
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		return nil, fmt.Errorf("%s: %s", path, p.Detail)
	}
	return &c, err
}

// link indexes the cities, and gives each hotel and flight their canonical names.
func (c *catalog) link() error {
	var faults []problem.Field
	fault := func(field, format, value string) {
		faults = append(faults, problem.Field{Field: field, Detail: fmt.Sprintf(format, value)})
	}
	c.canonical = map[string]string{}
	for i, city := range c.Cities {
		for _, name := range append([]string{city.Name}, city.Aliases...) {
			if other, taken := c.canonical[fold(name)]; taken && other != city.Name {
				fault(fmt.Sprintf("cities[%d]", i), "has a name that already means %q", other)
			}
			c.canonical[fold(name)] = city.Name
		}
	}
	resolve := func(field string, name *string) {
		canonical, ok := c.canonical[fold(*name)]
		if !ok {
			fault(field, "is %q: add it to cities", *name)
		}
		*name = canonical
	}
	ids := map[string]bool{}
	claim := func(field, id string) {
		if ids[id] {
			fault(field, "repeats %q: give each its own", id)
		}
		ids[id] = true
	}
	for i := range c.Hotels {
		h, at := &c.Hotels[i], fmt.Sprintf("hotels[%d].", i)
		claim(at+"id", h.ID)
		resolve(at+"city", &h.City)
	}
	for i := range c.Flights {
		f, at := &c.Flights[i], fmt.Sprintf("flights[%d].", i)
		claim(at+"id", f.ID)
		resolve(at+"origin", &f.Origin)
		resolve(at+"destination", &f.Destination)
	}
	if len(faults) > 0 {
		return invalid(faults...)
	}
	return nil
}

// fold drops case, accents, spaces and punctuation.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return -1
	}, norm.NFKD.String(cases.Fold().String(name)))
}

// city returns the canonical name for a request's field, or "" if it is unset.
func (c *catalog) city(field, name string) (string, error) {
	if name == "" {
		return "", nil
	}
	if canonical, ok := c.canonical[fold(name)]; ok {
		return canonical, nil
	}
	var served []string
	for _, city := range c.Cities[:min(len(c.Cities), 20)] {
		served = append(served, city.Name)
	}
	return "", invalid(problem.Field{Field: field, Detail: "is not a city that this supplier serves: try " + strings.Join(served, ", ")})
}

func (c *catalog) hotel(id string) (hotel, error) {
	if i := slices.IndexFunc(c.Hotels, func(h hotel) bool { return h.ID == id }); i >= 0 {
		return c.Hotels[i], nil
	}
	return hotel{}, refuse(http.StatusNotFound, "no hotel has this id: use one from a search")
}

func (c *catalog) flight(id string) (flight, error) {
	if i := slices.IndexFunc(c.Flights, func(f flight) bool { return f.ID == id }); i >= 0 {
		return c.Flights[i], nil
	}
	return flight{}, refuse(http.StatusNotFound, "no flight has this id: use one from a search")
}
