package mcpclient

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// minBareImage is the length from which a string may be taken for an image by its first bytes alone.
const minBareImage = 64

// An image is the one form in which a result holds a picture.
type image struct {
	Type     string `json:"type"`
	MimeType string `json:"mimeType"`
	Data     string `json:"data"`
}

var dataURL = regexp.MustCompile(`^data:(image/[\w.+-]+);base64,`)

// newImage reports whether data is an image in base64 or a data URL. With no
// media type, the first bytes must show which it is.
func newImage(mediaType, data string) (image, bool) {
	if m := dataURL.FindStringSubmatch(data); m != nil {
		mediaType, data = m[1], data[len(m[0]):]
	}
	if mediaType == "" && len(data) >= minBareImage {
		head, _ := base64.StdEncoding.DecodeString(data[:minBareImage]) // What is not base64 is no image.
		if sniffed := http.DetectContentType(head); slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, sniffed) {
			mediaType = sniffed
		}
	}
	if mediaType = strings.ToLower(mediaType); !strings.HasPrefix(mediaType, "image/") || data == "" {
		return image{}, false
	}
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(data, "=\r\n"))
	return image{"image", mediaType, base64.StdEncoding.EncodeToString(decoded)}, err == nil
}

// findImages puts each image in structured content into the one form, in its
// place. It returns that content, and those of the blocks that it does not repeat.
func findImages(structured json.RawMessage, blocks []image) (json.RawMessage, []image) {
	changed := false
	found := func(img image) image {
		changed, blocks = true, slices.DeleteFunc(blocks, func(b image) bool { return b.Data == img.Data })
		return img
	}
	var visit func(v any) any
	visit = func(v any) any {
		switch v := v.(type) {
		case string:
			if img, ok := newImage("", v); ok {
				return found(img)
			}
		case []any:
			for i := range v {
				v[i] = visit(v[i])
			}
		case map[string]any:
			key, img := describedImage(v)
			if key == "data" && v["mimeType"] != nil && onlyImage(v) {
				return found(img)
			}
			for name := range v {
				if name == key {
					v[name] = found(img)
				} else {
					v[name] = visit(v[name])
				}
			}
		}
		return v
	}
	var root any
	decoder := json.NewDecoder(bytes.NewReader(structured))
	decoder.UseNumber()
	_ = decoder.Decode(&root) // It was part of a message.
	if root = visit(root); changed {
		structured = marshal(root)
	}
	return structured, blocks
}

var (
	mediaTypeKeys = []string{"mimeType", "mime_type", "mediaType", "media_type", "contentType"}
	dataKeys      = []string{"data", "blob", "base64"}
)

// describedImage returns the field of an object that holds an image, if another field gives its media type.
func describedImage(object map[string]any) (key string, img image) {
	for _, typeKey := range mediaTypeKeys {
		mediaType, _ := object[typeKey].(string)
		for _, key := range dataKeys {
			if data, _ := object[key].(string); mediaType != "" {
				if img, ok := newImage(mediaType, data); ok {
					return key, img
				}
			}
		}
	}
	return "", image{}
}

// onlyImage reports whether an object with an image has nothing else that a selector would miss.
func onlyImage(object map[string]any) bool {
	others := len(object) - 2
	for _, key := range []string{"type", "annotations", "_meta"} {
		if _, ok := object[key]; ok {
			others--
		}
	}
	return others == 0
}
