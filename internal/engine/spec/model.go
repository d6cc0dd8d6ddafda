package spec

import "net/http"

// Model names a model at an OpenAI-compatible provider. It is never recorded
// with a run, so its key stays in the worker.
type Model struct {
	// Name is the provider's name for the model; on Azure, the deployment.
	Name string
	// BaseURL is the provider's address, such as http://localhost:11434/v1.
	// Empty means OpenAI's.
	BaseURL string
	// APIKey may be empty for a provider that needs none.
	APIKey string
	// AzureAPIVersion, when set, selects Azure OpenAI's routes and key header.
	AzureAPIVersion string
	// Temperature is sent when it is not nil, also when it is 0.
	Temperature *float64
	// MaxTokens bounds one answer. Zero leaves that to the provider.
	MaxTokens int
	// MaxTokensField is the request field that carries MaxTokens:
	// "max_completion_tokens" (the default) or "max_tokens".
	MaxTokensField string
	// HTTPClient makes the requests. Nil means a client with default settings.
	HTTPClient *http.Client
}
