package text

import "strings"

// An Edit is one part of a text: Length bytes of an earlier text, starting at From, and then Text.
type Edit struct {
	From   int    `json:"from,omitempty"`
	Length int    `json:"length,omitempty"`
	Text   string `json:"text,omitempty"`
}

// minCopy is the length of the shortest piece that is worth an Edit of its own.
const minCopy = 32

// Diff returns edits that spell next, and copy what they can from earlier. It is
// right for any texts, and brief for JSON, which it compares from brace to brace.
func Diff(earlier, next string) []Edit {
	same := 0
	for same < min(len(earlier), len(next)) && earlier[same] == next[same] {
		same++
	}
	same = strings.LastIndexByte(next[:same], '}') + 1

	offsets, at := map[string]int{}, same
	for piece := range strings.SplitAfterSeq(earlier[same:], "}") {
		if _, seen := offsets[piece]; !seen && len(piece) >= minCopy {
			offsets[piece] = at
		}
		at += len(piece)
	}

	var edits []Edit
	var added strings.Builder
	edit := Edit{Length: same}
	for piece := range strings.SplitAfterSeq(next[same:], "}") {
		if added.Len() == 0 && strings.HasPrefix(earlier[edit.From+edit.Length:], piece) {
			edit.Length += len(piece)
		} else if from, found := offsets[piece]; found {
			edit.Text = added.String()
			edits, edit = append(edits, edit), Edit{From: from, Length: len(piece)}
			added.Reset()
		} else {
			added.WriteString(piece)
		}
	}
	edit.Text = added.String()
	return append(edits, edit)
}

// Patch returns the text that versions[0] spells. Each version is a [Diff] against the one after it.
func Patch(versions [][]Edit) string {
	if len(versions) == 0 {
		return ""
	}
	size := 0
	for _, e := range versions[0] {
		size += e.Length + len(e.Text)
	}
	var out strings.Builder
	out.Grow(size)
	writeRange(&out, versions, 0, size)
	return out.String()
}

// writeRange writes the bytes from start up to end of versions[0]. No earlier version is built whole.
func writeRange(out *strings.Builder, versions [][]Edit, start, end int) {
	if len(versions) == 0 {
		return
	}
	for _, e := range versions[0] {
		if from, to := max(start, 0), min(end, e.Length); from < to {
			writeRange(out, versions[1:], e.From+from, e.From+to)
		}
		start, end = start-e.Length, end-e.Length
		if from, to := max(start, 0), min(end, len(e.Text)); from < to {
			out.WriteString(e.Text[from:to])
		}
		start, end = start-len(e.Text), end-len(e.Text)
	}
}
