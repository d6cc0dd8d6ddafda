package wire

import "github.com/weir/weir/security"

// LabelsHeader carries [Labels] as JSON, with a call to another graph.
const LabelsHeader = "Weir-Labels"

// LabelsExtension is the URI of the A2A extension that carries labels, and their key in metadata.
const LabelsExtension = "https://github.com/weir/weir/a2a/labels/v1"

// Labelled is what [LabelsExtension] says of a task, an artifact or an agent's message.
type Labelled struct {
	// Label combines the labels of all that is shown.
	Label security.Label `json:"label"`
	// Labels and Withheld are as in an [Answer].
	Labels   []security.Part `json:"labels,omitempty"`
	Withheld bool            `json:"withheld,omitempty"`
}

// Labels is what a calling graph says of its request.
type Labels struct {
	Context security.Label `json:"context"`
	// Fields labels the fields of the input that are higher than Context.
	Fields map[string]security.Label `json:"fields,omitempty"`
	// Depth counts the graphs in the chain of calls, up to the one called.
	Depth int `json:"depth"`
	// ReadersKey is the key with which the caller digests the names of readers.
	// Only a callee that believes its labels takes it over.
	ReadersKey []byte `json:"readers_key,omitempty"`
}

// A Peer is an HTTP caller, known by its token.
type Peer struct {
	Subject   string                   `json:"subject"`
	Clearance security.Confidentiality `json:"clearance,omitempty"`
	// Labels is nil if it sent none.
	Labels *Labels `json:"labels,omitempty"`
}

// Start holds the options with which a run is started.
type Start struct {
	ID, Queue  string
	Peer       *Peer
	Starter    string
	FileDigest string
	// Thread names the thread that the run is a message of.
	Thread *string
	Busy   Busy
	Tags   []string
	// Fork is set for a fork, and Repeat is what becomes its [Fork.Repeat].
	Fork   *Fork
	Repeat []string
}
