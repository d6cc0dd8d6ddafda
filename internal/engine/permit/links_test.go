package permit

import (
	"slices"
	"testing"
)

// The long s matches the s of .us but is no word character, so the address is one only beside the x.
func TestALinkThatIsOneOnlyInItsTextIsFound(t *testing.T) {
	if got := links("see example.uſx"); !slices.Equal(got, []string{"example.uſ"}) {
		t.Errorf("the links are %q", got)
	}
}
