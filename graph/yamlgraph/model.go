package yamlgraph

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"

	client "github.com/weir/weir/internal/adapter/llm"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

func (b *builder) provider(at, name string) spec.Provider {
	m, ok := b.file.Models[name]
	if !ok && !b.Faulty(at) {
		b.At(at, "there is no %q under models; %s", name, spec.Suggest(name, sorted(b.file.Models)))
	}
	p := spec.Provider{Cap: *cmp.Or(m.Cap, new(security.UserIdentity))}
	own := spec.Model{
		Name: string(m.Name), BaseURL: string(m.BaseURL), APIKey: string(m.APIKey), AzureAPIVersion: string(m.AzureAPIVersion),
		Temperature: m.Temperature, MaxTokens: m.MaxTokens, MaxTokensField: string(m.MaxTokensField),
		API: string(m.API), ReasoningEffort: string(m.ReasoningEffort), Timeout: m.Timeout, TextOnly: m.TextOnly, ShownBytes: m.ShownBytes,
		Price: (*spec.Price)(m.Price),
	}
	if m.ExtraBody != nil {
		extra, _ := json.Marshal(m.ExtraBody) // The decoder wrote each value.
		own.ExtraBody = string(extra)
	}
	if own == (spec.Model{}) {
		return p // The worker's model, with a cap.
	}
	if own.Name == "" && !b.Faulty(join("models", name)) {
		b.At(join("models", name, "name"), "it is required, unless the model has only max_allowed_confidentiality")
	}
	// A variable that is still there was not read, or has been reported.
	check := client.Check
	if own.BaseURL == "" || strings.Contains(own.BaseURL, "${") {
		check = client.CheckOptions
	}
	if !strings.Contains(own.API+own.ReasoningEffort, "${") && !b.Faulty(join("models", name)) {
		if err := check(own); err != nil {
			b.At(join("models", name), "%v", err)
		}
	}
	p.Model = &own
	return p
}

// checkModelsAreUsed refuses a model that no agent names: what was meant for it
// would go to the worker's provider, with no cap.
func (b *builder) checkModelsAreUsed() {
	if b.Faulty("nodes") {
		return
	}
	unused := maps.Clone(b.file.Models)
	for _, a := range b.file.agents() {
		maps.DeleteFunc(unused, func(name string, _ model) bool {
			return a.Model != nil && *a.Model == name || a.Quarantine != nil && *a.Quarantine == name
		})
	}
	for _, name := range sorted(unused) {
		b.At(join("models", name), "no agent names it, and one that names no model uses the worker's; write model: %s under an agent, or remove it", name)
	}
}
