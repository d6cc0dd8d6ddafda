package llm

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/sashabaranov/go-openai"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/local"
	"github.com/weir/weir/internal/text"
)

// The values of a model's API.
const (
	chatAPI      = "chat_completions"
	responsesAPI = "responses"
)

var (
	// OpenAI serves these models, or their tool calls, only on the Responses API.
	responsesOnly = regexp.MustCompile(`^gpt-(5\.([6-9]|\d\d)|[6-9]|daybreak)|^(gpt-5|o\d)\S*-(pro|codex|deep-research)\b|^codex-`)
	// On the Chat Completions API, these refuse tools together with a reasoning effort.
	responsesToReason = regexp.MustCompile(`^gpt-5\.[2-5]`)

	effortWord = regexp.MustCompile(`^[a-z_-]{0,20}$`)
)

func apiFor(m spec.Model) string {
	reasons := m.ReasoningEffort != "" && m.ReasoningEffort != openai.ReasoningEffortNone
	if responsesOnly.MatchString(m.Name) || reasons && responsesToReason.MatchString(m.Name) {
		return cmp.Or(m.API, responsesAPI)
	}
	return cmp.Or(m.API, chatAPI)
}

// Check returns what is wrong with the settings, in words that quote none of them.
func Check(m spec.Model) error {
	if failure := checkSettings(m); failure != nil {
		return errors.New(failure.Detail)
	}
	return nil
}

func checkSettings(m spec.Model) *Error {
	base, err := url.Parse(m.BaseURL)
	switch {
	case m.Name == "":
		return newError(BadSettings, "the model has no name")
	case m.BaseURL == "" && m.AzureAPIVersion != "":
		return newError(BadSettings, "Azure needs the resource's address as the base URL")
	case m.BaseURL != "" && (err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https"):
		return newError(BadSettings, "the base URL must start with http:// or https:// and a host")
	case strings.ContainsAny(m.BaseURL, "?#"):
		return newError(BadSettings, "the base URL must have no query or fragment")
	case strings.ContainsFunc(m.APIKey, unicode.IsControl):
		return newError(BadKey, "the API key holds a line break or another control character")
	}
	if err := CheckOptions(m); err != nil {
		return newError(BadSettings, err.Error())
	}
	return nil
}

// CheckOptions is [Check] for the settings that do not say where the model is.
func CheckOptions(m spec.Model) error {
	switch {
	case m.MaxTokensField != "" && m.MaxTokensField != maxCompletionTokens && m.MaxTokensField != maxTokens:
		return errors.New("the field for the token limit must be " + maxCompletionTokens + " or " + maxTokens)
	case m.API != "" && m.API != chatAPI && m.API != responsesAPI:
		return errors.New("the API (WEIR_MODEL_API) must be " + chatAPI + " or " + responsesAPI)
	case !effortWord.MatchString(m.ReasoningEffort):
		return errors.New("the reasoning effort (WEIR_MODEL_REASONING_EFFORT) must be one lower-case word, such as none, low or high")
	case m.Timeout < 0 || m.Timeout > spec.MaxModelTimeout:
		return fmt.Errorf("the timeout (WEIR_MODEL_TIMEOUT) must be a duration such as 90s or 20m, of at most %gh", spec.MaxModelTimeout.Hours())
	case m.ShownBytes != 0 && m.ShownBytes < spec.MinShownBytes:
		return fmt.Errorf("the bytes shown at once (WEIR_MODEL_SHOWN_BYTES) must be a whole number of at least %d", spec.MinShownBytes)
	case m.Price != nil && !spec.ValidAmounts(m.Price.Input, m.Price.CachedInput, m.Price.Output):
		return errors.New(`the price (WEIR_MODEL_PRICE) must give amounts of money for a million tokens, such as {"input":0.75,"cached_input":0.075,"output":4.5}`)
	}
	_, err := extraFields(m.ExtraBody)
	return err
}

// FromEnv returns the model that the OPENAI_ and WEIR_MODEL_ variables describe,
// and false if neither key nor URL is set. An option that cannot be read becomes
// one that [Check] refuses.
func FromEnv() (spec.Model, bool) {
	// A .env file saved with CRLF leaves a carriage return on each value.
	env := func(name string) string { return strings.TrimSpace(os.Getenv(name)) }
	option := func(name string) string {
		value, err := local.Setting("WEIR_MODEL_" + name)
		if err != nil {
			return "an unreadable file"
		}
		return strings.TrimSpace(value)
	}
	m := spec.Model{
		Name:            cmp.Or(env("OPENAI_MODEL"), openai.GPT5Dot4Mini),
		BaseURL:         env("OPENAI_BASE_URL"),
		APIKey:          env("OPENAI_API_KEY"),
		AzureAPIVersion: env("OPENAI_API_VERSION"),
		API:             option("API"),
		ReasoningEffort: option("REASONING_EFFORT"),
		ExtraBody:       option("EXTRA_BODY"),
		Timeout:         number(option("TIMEOUT"), time.ParseDuration),
		ShownBytes:      number(option("SHOWN_BYTES"), strconv.Atoi),
		Price:           readPrice(option("PRICE")),
	}
	// Any word but a plain no keeps images back.
	textOnly := strings.ToLower(option("TEXT_ONLY"))
	m.TextOnly = textOnly != "" && textOnly != "0" && textOnly != "false" && textOnly != "no" && textOnly != "off"
	if m.APIKey == "" && m.BaseURL == "" {
		return spec.Model{}, false
	}
	return m, true
}

func readPrice(s string) *spec.Price {
	if s == "" {
		return nil
	}
	p := struct {
		Input       float64 `json:"input"`
		CachedInput float64 `json:"cached_input"`
		Output      float64 `json:"output"`
	}{Input: -1, Output: -1} // Both are required.
	if text.CheckJSON([]byte(s)) != nil || text.Unmarshal([]byte(s), &p) != nil {
		p.Input = -1
	}
	return new(spec.Price(p))
}

func number[N int | time.Duration](s string, parse func(string) (N, error)) N {
	n, err := parse(cmp.Or(s, "0"))
	if err != nil {
		return -1
	}
	return n
}
