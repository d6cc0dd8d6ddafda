package deploy_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/weir/weir/security"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

func TestOpenAPIMatchesTheDoor(t *testing.T) {
	w := newWorld(t, authserver.Config{})
	s := w.host(newDesk(append(slices.Clip(harmless), asks)), worker.Config{})
	document := send(s.URL, "GET /openapi.json", "", "").body
	var api struct {
		Paths map[string]map[string]struct {
			Security    []struct{ Token []string }
			RequestBody struct {
				Content map[string]struct{ Schema *jsonschema.Schema }
			}
			Responses map[string]json.RawMessage
		}
		Components map[string]map[string]json.RawMessage
	}
	check(json.Unmarshal([]byte(document), &api))
	for _, ref := range regexp.MustCompile(`"#/components/(\w+)/(\w+)"`).FindAllStringSubmatch(document, -1) {
		if api.Components[ref[1]][ref[2]] == nil {
			t.Errorf("%s leads nowhere", ref[0])
		}
	}
	fits := func(schema *jsonschema.Schema, data string) error {
		var instance any
		check(json.Unmarshal([]byte(data), &instance))
		return must(schema.Resolve(nil)).Validate(instance)
	}
	component := func(name string) (schema *jsonschema.Schema) {
		whole := fmt.Sprintf(`{"$ref": "#/$defs/%s", "$defs": %s}`, name, must(json.Marshal(api.Components["schemas"])))
		check(json.Unmarshal([]byte(strings.ReplaceAll(whole, "#/components/schemas", "#/$defs")), &schema))
		for _, part := range schema.Defs { // So a field that the document lacks does not fit.
			if part.Type == "object" {
				part.AdditionalProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}}
			}
		}
		return schema
	}

	const input = `{"text": "hello"}`
	tokens := map[string]string{"desk:invoke": w.token("shop", security.Public, "desk:invoke"), "agent:resume": w.token("recovery", security.Public, "agent:resume")}
	tokens["desk:forget"], tokens["approvals:decide"] = w.token("eraser", security.Public, "desk:forget"), w.token("clerk", security.Public, "approvals:decide")
	started := s.invoke(tokens["desk:invoke"], input).run
	run, approval := started.ID, started.Approvals[0].ID
	check(s.Approve(t.Context(), approval))
	s.await(run, starter.Completed)
	send(s.URL, "POST /desk/threads/one/messages", tokens["desk:invoke"], input)
	var routes []string
	for path, methods := range api.Paths {
		for method, operation := range methods {
			routes = append(routes, strings.ToUpper(method)+" "+path)
			route, scope := strings.NewReplacer("{id}", run, "{thread}", "one", "{approval}", approval).Replace(routes[len(routes)-1]), ""
			if len(operation.Security) > 0 {
				scope = operation.Security[0].Token[0]
			}
			for _, held := range []string{"", "desk:invoke", "agent:resume", "desk:forget", "approvals:decide"} {
				r := send(s.URL, route, tokens[held], input)
				if refused := r.code == 401 || r.code == 403; refused != (scope != "" && scope != held) || r.code == 404 || operation.Responses[strconv.Itoa(r.code)] == nil {
					t.Errorf("%s, described with the scope %q, answers %d to %q", route, scope, r.code, held)
				} else if strings.HasSuffix(path, "/stream") && r.code == 200 {
					events := regexp.MustCompile(`(?m)^data: (.*)$`).FindAllStringSubmatch(r.body, -1)
					for _, event := range events {
						if err := fits(component("Event"), event[1]); err != nil || len(events) < 2 {
							t.Errorf("%s sends %s among %d events: %v", route, event[1], len(events), err)
						}
					}
				} else if method == "get" && strings.Contains(path, "/threads") && r.code == 200 {
					thread := r.body
					if list, ok := strings.CutPrefix(thread, `{"threads":[`); ok {
						thread = list[:strings.LastIndex(list, "]")]
					}
					if err := fits(component("Thread"), thread); err != nil {
						t.Errorf("%s answers %s: %v", route, r.body, err)
					}
				} else if scope != "" {
					answer := cmp.Or(map[string]string{"/desk/runs": "Runs", "/desk/approvals": "Approvals", "/desk/approvals/{approval}": "Approval"}[path], "Run")
					if err := fits(component(map[bool]string{true: answer, false: "Problem"}[r.code < 300]), r.body); err != nil {
						t.Errorf("%s answers %s: %v", route, r.body, err)
					}
				}
			}
		}
	}
	slices.Sort(routes)
	if want := []string{
		"GET /desk/approvals", "GET /desk/approvals/{approval}", "GET /desk/runs", "GET /desk/runs/{id}", "GET /desk/runs/{id}/stream", "GET /desk/threads", "GET /desk/threads/{thread}", "GET /healthz", "GET /openapi.json",
		"POST /desk/approvals/{approval}/decision", "POST /desk/forget", "POST /desk/invoke", "POST /desk/runs/{id}/answer", "POST /desk/runs/{id}/cancel",
		"POST /desk/runs/{id}/confirm", "POST /desk/runs/{id}/event/{name}", "POST /desk/runs/{id}/resume", "POST /desk/threads/{thread}/messages",
	}; !slices.Equal(routes, want) {
		t.Errorf("it describes %q, want %q", routes, want)
	}
	schema := api.Paths["/desk/invoke"]["post"].RequestBody.Content["application/json"].Schema
	if fits(schema, input) != nil || fits(schema, `{"text": 1}`) == nil || fits(schema, `{"text": "", "more": 1}`) == nil {
		t.Errorf("the input's schema is %s", must(json.Marshal(schema)))
	}
}
