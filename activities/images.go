package activities

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/weir/weir/internal/adapter/llm"
	"github.com/weir/weir/internal/engine/wire"
)

// A placedImage is an image in base64, and where its mention starts in a text.
type placedImage struct {
	id, data string
	at       int
}

// takeImages replaces each {"type":"image","mimeType":…,"data":…} in a text with
// a mention that has an id in place of the data. It reads text, and not JSON,
// since a reference inside a string brings an image's JSON into that string.
func takeImages(text string) (string, []placedImage) {
	var out strings.Builder
	var images []placedImage
	copied := 0
	for from := 0; ; {
		key := strings.Index(text[from:], `"mimeType"`)
		length := strings.IndexByte(text[from+max(key, 0):], '}')
		if key < 0 || length < 0 {
			break
		}
		// An image has no braces inside it.
		start, end := from+max(strings.LastIndexByte(text[from:from+key], '{'), 0), from+key+length+1
		from = end
		var fields map[string]string
		if json.Unmarshal([]byte(text[start:end]), &fields) != nil || len(fields) != 3 || fields["type"] != "image" || fields["data"] == "" {
			continue
		}
		out.WriteString(text[copied:start])
		image := placedImage{"img_" + wire.Digest(fields["data"])[:10], fields["data"], out.Len()}
		mediaType, _ := json.Marshal(fields["mimeType"]) // A string always encodes.
		fmt.Fprintf(&out, `{"type":"image","mimeType":%s,"id":%q}`, mediaType, image.id)
		images, copied = append(images, image), end
	}
	if images == nil {
		return text, nil
	}
	return out.String() + text[copied:], images
}

// imagesBetween returns, once each, the images that are mentioned from start up to end.
func imagesBetween(placed []placedImage, start, end int) (images []wire.Image) {
	seen := map[string]bool{}
	for _, image := range placed {
		if image.at >= start && image.at < end && !seen[image.id] {
			seen[image.id] = true
			images = append(images, wire.Image{ID: image.id, URL: llm.ImageURL(image.data)})
		}
	}
	return images
}
