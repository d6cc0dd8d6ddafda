package authserver

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"
)

func TestResourceNarrowsTheAudience(t *testing.T) {
	s := newService(t)
	s.API = "https://agents.example/"
	for body, want := range map[string]string{
		"":                                       "agent-platform",
		"resource=":                              "agent-platform",
		"resource=https://agents.example/search": "search",
		"resource=https://agents.example/search/invoke":                    "search",
		"resource=https://other.example/search":                            "https://other.example/search",
		"resource=https://agents.example.net/search":                       "https://agents.example.net/search",
		"resource=urn:a&resource=urn:b&audience=search":                    "[search urn:a urn:b]",
		`{"resource": "https://agents.example/search"}`:                    "search",
		`{"resource": ["urn:a", "urn:b"]}`:                                 "[urn:a urn:b]",
		`{"resource": null}`:                                               "agent-platform",
		`{"resource": 1}`:                                                  "invalid_request",
		"resource=search":                                                  "invalid_target",
		"resource=https://other.example/%23part":                           "invalid_target",
		"resource=https://agents.example":                                  "invalid_target",
		"resource=https://agents.example/agent-platform":                   "invalid_target",
		strings.Repeat("resource=urn:a&", maxResources) + "resource=urn:a": "invalid_target",
	} {
		contentType, sent := formType, "grant_type=client_credentials&"+body
		if strings.HasPrefix(body, "{") {
			contentType, sent = jsonType, body
		}
		var answer struct {
			Token string `json:"access_token"`
			Error string `json:"error"`
		}
		check(json.Unmarshal(s.post(contentType, sent, booking.ID, secret).Body.Bytes(), &answer))
		got, claims := answer.Error, jwt.MapClaims{}
		if _, _, err := jwt.NewParser().ParseUnverified(answer.Token, claims); err == nil {
			got = fmt.Sprint(claims["aud"])
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", body, got, want)
		}
	}
}
