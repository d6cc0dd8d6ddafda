package spec

import (
	"math"
	"net/http"
	"time"
)

// The defaults and limits of a model's settings.
const (
	DefaultModelTimeout = 10 * time.Minute
	MaxModelTimeout     = 2 * time.Hour
	DefaultShownBytes   = 64 << 10
	MinShownBytes       = 1000
)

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
	// MaxTokensField is the field of a chat completion request that carries
	// MaxTokens: "max_completion_tokens" (the default) or "max_tokens".
	MaxTokensField string
	// HTTPClient makes the requests. Nil means a client with default settings.
	HTTPClient *http.Client

	// API is "chat_completions" or "responses". Empty chooses by Name.
	API string
	// ReasoningEffort is a word that the provider knows, such as "none", "low"
	// or "high". Empty leaves the effort to the provider.
	ReasoningEffort string
	// Timeout bounds one attempt at a reply, up to two hours. Zero means ten minutes.
	Timeout time.Duration
	// ExtraBody is a JSON object whose fields are added to every request. It
	// cannot set the model, the conversation or the tools.
	ExtraBody string
	// TextOnly says that the model takes no images, so none is sent. Without it,
	// images are left out only once the provider has refused them.
	TextOnly bool
	// ShownBytes is how much of a result or an input the model is shown at
	// once. It can ask for the rest. Zero means 64 KiB.
	ShownBytes int
	// Price turns its tokens into money. Nil means that it has none.
	Price *Price
}

// A Price is what a million tokens of a model cost, in a currency of your choice.
type Price struct {
	Input float64
	// CachedInput is for input that the provider had in its cache. Zero means the same as Input.
	CachedInput float64
	// Output includes reasoning.
	Output float64
}

// maxAmount bounds a price and a limit in money, so that no sum overflows.
const maxAmount = 1e12

// ValidAmounts reports whether each number can be an amount of money.
func ValidAmounts(amounts ...float64) bool {
	for _, amount := range amounts {
		if math.IsNaN(amount) || amount < 0 || amount > maxAmount {
			return false
		}
	}
	return true
}
