package text

import (
	"bytes"
	"encoding/json"
	"strings"
)

// An escaped backslash is listed so that it is not read as the start of an escape.
var unescaper = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&", `\u2028`, "\u2028", `\u2029`, "\u2029")

// Unescape returns the same JSON without the escapes that encoding/json adds for
// the sake of HTML. They make text up to six times as long, and limits count bytes.
func Unescape(data []byte) []byte {
	if !bytes.Contains(data, []byte(`\u`)) {
		return data
	}
	return []byte(unescaper.Replace(string(data)))
}

// Marshal is [json.Marshal] followed by [Unescape].
func Marshal[T any](v T) ([]byte, error) {
	data, err := json.Marshal(v)
	return Unescape(data), err
}
