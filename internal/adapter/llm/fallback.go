package llm

import (
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/engine/wire"
)

const (
	warnResponses = "the model refused the Chat Completions API, and was asked again on the Responses API: set the API to responses (WEIR_MODEL_API) to save a request in each turn"
	warnChat      = "the provider has no Responses API, and was asked again on the Chat Completions API: set the API to chat_completions (WEIR_MODEL_API) to save a request in each turn"
	warnImages    = "the provider refused a request with images, and was asked again without them: if the model takes none, set it to text only (WEIR_MODEL_TEXT_ONLY) to save a request in each turn"
	warnStream    = "the provider refused to stream, and was asked again for the whole reply: take stream off the agent to save a request in each turn"
	warnReasoning = "the provider refused the model's encrypted reasoning, as it does after a change of key or model, and was asked again without it"
)

var (
	namesImages    = regexp.MustCompile(`image|vision|multimodal`)
	namesStream    = regexp.MustCompile(`\bstream|include_usage`)
	namesReasoning = regexp.MustCompile(`encrypted[ _]content|'reasoning'|\brs_\w+`)
)

// sendWithFallbacks sends the request, and again in another form for as long as
// the provider's refusal suggests one. Otherwise one image, or reasoning that
// another key encrypted, would fail every later turn of its conversation.
func (a attempt) sendWithFallbacks(ctx context.Context) (Reply, *Error) {
	reply, failure := a.send(ctx)
	if failure == nil {
		return reply, nil
	}
	next, warning := a.fallback(failure)
	if warning == "" {
		return reply, failure
	}
	a.live.settle("")
	second, again := next.sendWithFallbacks(ctx)
	second.InputTokens += reply.InputTokens
	second.OutputTokens += reply.OutputTokens
	second.CachedTokens += reply.CachedTokens
	second.ReasoningTokens += reply.ReasoningTokens
	if again == nil {
		second.Warnings = append(second.Warnings, warning)
	} else if again.Kind.Stalls() {
		again = failure // The fallback did not help, so the first refusal is the one to mend.
	}
	return second, again
}

// fallback returns the attempt to make after a failure, with a warning that
// says why. The warning is empty if there is none. Each is taken at most once.
func (a attempt) fallback(failure *Error) (attempt, string) {
	words := strings.ToLower(failure.Detail)
	refused := failure.Kind == BadRequest || failure.Kind == UnknownModel
	mayChangeAPI := a.model.API == "" && !a.apiChanged
	switch {
	case failure.Kind == WrongAPI && mayChangeAPI && a.api == chatAPI:
		a.api, a.apiChanged = responsesAPI, true
		return a, warnResponses
	case (refused || failure.Kind == BadKey) && a.streams() && namesStream.MatchString(words):
		a.noStream = true
		return a, warnStream
	case refused && a.api == responsesAPI && !a.noReasoning && namesReasoning.MatchString(words):
		a.noReasoning = true
		return a, warnReasoning
	case a.sendsImages() && (failure.Kind == BadRequest || failure.status == http.StatusRequestEntityTooLarge && failure.Kind == Overflow ||
		(refused || failure.Kind == ServerError) && namesImages.MatchString(words)):
		a.noImages = true
		return a, warnImages
	case mayChangeAPI && a.api == responsesAPI && a.model.BaseURL != "" &&
		slices.Contains([]int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}, failure.status):
		a.api, a.apiChanged = chatAPI, true
		return a, warnChat
	}
	return a, ""
}

func (a attempt) sendsImages() bool {
	return slices.ContainsFunc(a.messages(), func(m wire.Message) bool { return len(m.Images) > 0 })
}
