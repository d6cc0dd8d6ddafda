package mcpclient

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"regexp"
	"strings"

	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
)

var (
	headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
	// plainValue matches what a header can hold as it is.
	plainValue = regexp.MustCompile(`^([!-~]([ -~]*[!-~])?)?$`)
)

// argumentHeaders adds a header for each argument that a schema marks with
// x-mcp-header. The SDK would add them only while its own list of tools is fresh.
func argumentHeaders(into http.Header, schema any, args security.Value) http.Header {
	object, _ := schema.(map[string]any)
	properties, _ := object["properties"].(map[string]any)
	var fields map[string]security.Value
	for name, property := range properties {
		keywords, _ := property.(map[string]any)
		header, _ := keywords["x-mcp-header"].(string)
		if header == "" && keywords["properties"] == nil {
			continue
		}
		if fields == nil {
			fields, _ = args.Fields()
		}
		if value, ok := headerValue(fields[name]); ok && headerName.MatchString(header) {
			into.Set("Mcp-Param-"+header, value)
		}
		argumentHeaders(into, property, fields[name])
	}
	return into
}

func headerValue(v security.Value) (string, bool) {
	switch v.JSON()[0] {
	case 'n', '{', '[':
		return "", false
	case 't', 'f':
		return v.String(), true
	case '"':
		s := v.String()
		if !plainValue.MatchString(s) || strings.HasPrefix(s, "=?base64?") && strings.HasSuffix(s, "?=") {
			s = "=?base64?" + base64.StdEncoding.EncodeToString([]byte(s)) + "?="
		}
		return s, true
	}
	n := json.Number(v.JSON())
	exact, ok := text.Exact(n)
	if !ok || !exact.IsInt() || text.Large(n) { // The protocol has no header for these.
		return "", false
	}
	return exact.RatString(), true
}
