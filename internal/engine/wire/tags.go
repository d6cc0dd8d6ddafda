package wire

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/text"
)

const (
	maxTags     = 16
	maxTagBytes = 200
)

// CleanTags returns a run's tags in order and each once, or says what is wrong with them.
func CleanTags(tags []string) ([]string, error) {
	tags = slices.Compact(slices.Sorted(slices.Values(tags)))
	if len(tags) > maxTags {
		return nil, fmt.Errorf("give at most %d tags", maxTags)
	}
	for _, tag := range tags {
		if tag == "" || len(tag) > maxTagBytes || strings.TrimSpace(tag) != tag || text.Visible(tag) != tag {
			return nil, fmt.Errorf("a tag is 1 to %d bytes of visible text, with no space at either end, such as customer:42", maxTagBytes)
		}
	}
	return tags, nil
}
