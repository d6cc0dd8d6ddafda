package mcpclient

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
)

// The fields that Weir puts in a result that is more than its structured content or its text.
const (
	textField   = "_text"
	imagesField = "_images"
	valueField  = "_value" // Holds structured content that is not an object, or that has one of these fields.
)

const omitted = "(content that is not text was left out)"

// A result is a tool's answer as the server wrote it.
type result struct {
	Meta              meta `json:"_meta"`
	Content           []block
	StructuredContent json.RawMessage
	IsError           bool
	ResultType        string
}

type meta map[string]json.RawMessage

// A block is a part of a result's content, or the resource that one embeds.
type block struct {
	Meta                      meta `json:"_meta"`
	Type, Text, URI, MimeType string
	Data                      string
	Blob                      *string
	Resource                  *block
}

// label returns the label in m, if there is one. One that cannot be read is the highest.
func (m meta) label() (label security.Label, ok bool) {
	sent, ok := m[labelMeta]
	if ok && label.UnmarshalJSON(sent) != nil {
		label = security.NewLabel(security.Untrusted, security.UserIdentity)
	}
	return label, ok
}

// read returns the texts and images of the content, and the labels on its blocks.
func (r *result) read() (texts []string, images []image, labels []security.Label) {
	for _, b := range r.Content {
		metas := []meta{b.Meta}
		if b.Type == "resource" && b.Resource != nil {
			b = *b.Resource
			if b.Type, metas = "text", append(metas, b.Meta); b.Blob != nil {
				b.Type, b.Data = "blob", *b.Blob
			}
		}
		switch found, isImage := newImage(b.MimeType, b.Data); {
		case b.Type == "text":
			texts = append(texts, b.Text)
		case b.Type == "resource_link":
			texts = append(texts, b.URI)
		case isImage:
			images = append(images, found)
		default:
			texts = append(texts, omitted)
		}
		for _, m := range metas {
			if label, ok := m.label(); ok {
				labels = append(labels, label)
			}
		}
	}
	return texts, images, labels
}

// shape returns a result's JSON, and the fields that Weir has added to it. Those
// are for what neither the structured content nor a string of text can hold alone.
func shape(structured json.RawMessage, texts []string, images []image) (json.RawMessage, []string) {
	said := strings.Join(texts, "\n")
	if string(structured) == "null" {
		structured = nil
	}
	if structured == nil && images == nil {
		return quote(said), nil
	}
	if structured != nil {
		parts := partsOf(structured)
		switch {
		case parts.repeat(said):
			// A server may round the large numbers in its structured content, and have them whole in the text.
			if canonical([]byte(said)) == canonical(structured) && text.CheckJSON([]byte(said)) == nil && !text.AnyNumber(structured, text.Rounds) {
				structured = json.RawMessage(said)
			}
			said = ""
		default:
			said = strings.Join(slices.DeleteFunc(slices.Clone(texts), parts.repeat), "\n")
		}
		structured, images = findImages(structured, images)
	}

	fields := map[string]json.RawMessage{}
	var added []string
	if strings.TrimSpace(said) != "" {
		added = append(added, textField)
	}
	if len(images) > 0 {
		added = append(added, imagesField)
	}
	if added == nil {
		return marshal(structured), nil
	}
	if structured != nil && (json.Unmarshal(structured, &fields) != nil || fields[textField] != nil || fields[imagesField] != nil) {
		fields, added = map[string]json.RawMessage{valueField: structured}, append(added, valueField)
	}
	if slices.Contains(added, textField) {
		fields[textField] = quote(said)
	}
	if len(images) > 0 {
		fields[imagesField] = marshal(images)
	}
	return marshal(fields), added
}

// parts holds the canonical JSON of structured content, of its fields or items, and of theirs.
type parts map[string]bool

func partsOf(structured json.RawMessage) parts {
	p := parts{}
	var add func(v any, depth int)
	add = func(v any, depth int) {
		p[string(marshal(v))] = true
		list, _ := v.([]any)
		object, _ := v.(map[string]any)
		for _, field := range object {
			list = append(list, field)
		}
		for _, part := range list {
			if depth > 0 {
				add(part, depth-1)
			}
		}
	}
	var root any
	_ = json.Unmarshal(structured, &root) // A number out of range only keeps its part from matching.
	add(root, 2)
	return p
}

// repeat reports whether a text says no more than one of the parts: as that string, or as its JSON.
func (p parts) repeat(s string) bool {
	return s == omitted || p[string(marshal(s))] || p[canonical([]byte(s))]
}

// canonical returns one spelling of some JSON, with its numbers rounded, or nothing if it is not JSON.
func canonical(data []byte) string {
	var v any
	if json.Unmarshal(data, &v) != nil {
		return ""
	}
	return string(marshal(v))
}

func quote(s string) json.RawMessage { return security.Text(s, security.Taint{}).JSON() }

// marshal encodes what came from JSON, which cannot fail.
func marshal(v any) json.RawMessage {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v)
	return bytes.TrimSpace(b.Bytes())
}
