package wire

import "encoding/json"

// The roles of a message.
const (
	SystemRole    = "system"
	UserRole      = "user"
	AssistantRole = "assistant"
	ToolRole      = "tool"
)

// Extra holds a provider's own fields, such as thought signatures, which it
// wants back unchanged in later requests.
type Extra map[string]json.RawMessage

// A Message is one entry of a transcript. It is content, so only the store holds it.
type Message struct {
	Role    string `json:"role"`
	Content string `json:"content,omitempty"`
	// Calls are the tool calls of an assistant's message.
	Calls []ToolCall `json:"calls,omitempty"`
	// CallID names the call that a tool's message answers.
	CallID string `json:"call_id,omitempty"`
	// Images are those that Content mentions by their ids.
	Images []Image `json:"images,omitempty"`
	// Cut says that Content has only a part of some value.
	Cut bool `json:"cut,omitempty"`
	// InputTokens is what the provider counted in the request that an assistant's
	// message answers, and Warning is what the operator was told about that request.
	InputTokens int    `json:"input_tokens,omitempty"`
	Warning     string `json:"warning,omitempty"`
	// Extra goes back only to the Chat Completions API.
	Extra Extra `json:"extra,omitempty"`
	// Items is an assistant's message with its reasoning, as the Responses API
	// wants it back. Content and Calls say the same to any other API.
	Items []json.RawMessage `json:"items,omitempty"`
}

// An Image is a picture that a model is shown.
type Image struct {
	ID string `json:"id"`
	// URL is a data URL. It is empty for an image that no provider would take.
	URL string `json:"url,omitempty"`
}

// A ToolCall is a model's request to run a tool.
type ToolCall struct {
	// ID is not empty, and is unique in the conversation.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments is what the model wrote, which may not be valid JSON, or "{}"
	// if it wrote nothing.
	Arguments string `json:"arguments"`
	Extra     Extra  `json:"extra,omitempty"`
}
