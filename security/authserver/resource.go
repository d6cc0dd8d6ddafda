package authserver

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/weir/weir/security/token"
)

const maxResources = 8

// resources are the values of RFC 8707's parameter. In JSON they are a string or a list.
type resources []string

func (r *resources) UnmarshalJSON(data []byte) error {
	var one string
	if json.Unmarshal(data, &one) == nil {
		*r = resources{one}
		return nil
	}
	return json.Unmarshal(data, (*[]string)(r))
}

// audiences returns where the token that is asked for will be accepted.
func (h *handler) audiences(req tokenRequest) ([]string, error) {
	if len(req.Resource) > maxResources {
		return nil, invalidTarget("give at most 8 resources")
	}
	names := []string{req.Audience}
	for _, resource := range req.Resource {
		if resource == "" { // RFC 6749 takes a parameter without a value as omitted.
			continue
		}
		if u, err := url.Parse(resource); err != nil || !u.IsAbs() || strings.Contains(resource, "#") || !audiencePattern.MatchString(resource) {
			return nil, invalidTarget("resource must be an absolute URI of up to 256 ASCII characters, with no fragment; to name a graph, use audience")
		}
		// Only a known address stands for a graph. Anyone can have a URL that ends in a graph's name.
		if path, own := strings.CutPrefix(resource+"/", strings.TrimRight(h.API, "/")+"/"); own && h.API != "" {
			if resource, _, _ = strings.Cut(path, "/"); !namePattern.MatchString(resource) || resource == token.PlatformAudience {
				return nil, invalidTarget("a resource at the HTTP API must name a graph: add /GRAPH to its address")
			}
		}
		names = append(names, resource)
	}
	if names = slices.DeleteFunc(distinct(names), func(name string) bool { return name == "" }); len(names) == 0 {
		return []string{token.PlatformAudience}, nil
	}
	return names, nil
}

func invalidTarget(detail string) error {
	return &refusal{http.StatusBadRequest, "invalid_target", detail}
}
