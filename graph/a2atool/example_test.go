package a2atool_test

import (
	"fmt"
	"os"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/graph/a2atool"
	"github.com/weir/weir/security"
)

func ExampleNew() {
	key := os.Getenv("WEATHER_KEY")
	weather := a2atool.New[a2atool.Request]("weather", "Knows the weather anywhere.",
		a2atool.Config{URL: "https://weather.example", Headers: map[string]string{"Authorization": "Bearer " + key}})

	g, err := graph.New[string, string]("trip", graph.Input(security.Trusted),
		graph.Agent("plan", "Say what the traveller should pack.", weather))
	fmt.Println(g.Name(), err)
	// Output: trip <nil>
}
