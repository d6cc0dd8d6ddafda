// Package mcptool gives a graph the tools of an MCP server, over standard input
// and output or streamable HTTP.
//
// Call [Connect], then [Server.Tool] for each tool that the graph may use. The
// graph declares its labels, as for any tool: what the server says about a tool
// or a result can only raise them, unless the tool has [graph.TrustLabels].
//
// A server's descriptions reach models as instructions. To keep them as you have
// reviewed them, write a lock file with [Lock], and name it in [Config].
//
// A result is the server's structured content, or else its text as a JSON
// string. Text that says more than the structured content is added as the field
// _text, and images as _images. A server that has died or stopped answering is
// started again for the next call. A call that was in flight is not sent again,
// unless its tool is [graph.Idempotent].
package mcptool

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/mcpclient"
	"github.com/weir/weir/internal/adapter/mcplock"
	"github.com/weir/weir/internal/adapter/oauth"
	"github.com/weir/weir/internal/engine/spec"
)

// Config says how to reach a server. Set either Command or URL. The values of
// Env and Headers are kept out of errors.
type Config struct {
	// Name is what logs call the server. Empty means its program's name.
	Name string

	// Command is a program and its arguments. No shell reads it.
	Command []string
	// Env is the program's whole environment, but for PATH, which is this
	// process's unless Env sets it.
	Env map[string]string
	// Dir is the program's working directory. Empty means this process's.
	Dir string
	// Stderr gets each line that the program writes to its standard error, or to
	// its standard output outside the protocol. These may hold any run's data.
	// Nil means nobody or, if WEIR_MCP_STDERR is 1, this process's standard error.
	Stderr io.Writer

	// URL is a streamable HTTP endpoint. Redirects are not followed.
	URL string
	// Headers are sent with every request.
	Headers map[string]string
	// HTTPClient makes the requests. Nil means a client with default settings.
	HTTPClient *http.Client
	// OAuth gets a token for each request. Nil means that Headers hold any credentials.
	OAuth *OAuth

	// PerOwner gives each owner of runs a server, or a session, of their own. Nil means that all runs share one.
	PerOwner *PerOwner

	// LockFile is the path of a file that [Lock] wrote. A tool that is not in it,
	// or that the server has changed, then keeps a graph from being built.
	// Empty means that tools are not pinned.
	LockFile string
}

// OAuth is a client of the client credentials grant.
type OAuth struct {
	// TokenURL is the only place to which the secret is sent. It must be https, or on this machine.
	TokenURL, ClientID, ClientSecret string
	Scopes                           []string
	// Params are sent with the request for a token, as resource or audience may need to be.
	Params map[string]string
}

// A Server is a connection to one MCP server. It is safe for concurrent use.
type Server struct {
	client *mcpclient.Server
	// pins is nil without a lock file. As a pointer, it leaves Server comparable.
	pins *mcplock.Pins
}

// Connect starts or reaches a server, and lists its tools. ctx bounds only
// that: the server lasts until [Server.Close].
func Connect(ctx context.Context, config Config) (*Server, error) {
	pins, err := readPins(config.LockFile)
	if err != nil {
		return nil, err
	}
	perOwner, err := config.PerOwner.parse()
	if err != nil {
		return nil, err
	}
	secrets := map[string]string{}
	for name, value := range config.Env {
		secrets[value] = "${" + name + "}"
	}
	for name, value := range config.Headers {
		_, credentials, _ := strings.Cut(value, " ")
		secrets[value], secrets[credentials] = "${"+name+"}", "${"+name+"}"
	}
	if config.OAuth != nil {
		secrets[config.OAuth.ClientSecret] = "${ClientSecret}"
	}
	client, err := mcpclient.Connect(ctx, mcpclient.Config{
		Name: config.Name, Command: config.Command, Env: config.Env, Dir: config.Dir, Stderr: config.Stderr,
		URL: config.URL, Headers: config.Headers, HTTPClient: config.HTTPClient, OAuth: (*oauth.Client)(config.OAuth),
		PerOwner: perOwner, Secrets: secrets,
	})
	if err != nil {
		return nil, err
	}
	return &Server{client, pins}, nil
}

// Close ends the connection, and waits for the server's process to exit.
func (s *Server) Close() error { return s.client.Close() }

// Tool returns the server's tool with the given name, with the server's
// description and schema. If there is none, [graph.New] says so. A [graph.Check]
// or [graph.Compensate] may take any types that the JSON decodes into.
func (s *Server) Tool(name string, options ...graph.ToolOption) *graph.ToolDef {
	return s.ToolAs(name, name, options...)
}

// ToolAs is like [Server.Tool], but the graph and its models know the tool as alias.
func (s *Server) ToolAs(alias, name string, options ...graph.ToolOption) *graph.ToolDef {
	first := remote{graph.Audited(), s, name}
	return graph.Tool[json.RawMessage, json.RawMessage](alias, "", nil, append([]graph.ToolOption{first}, options...)...)
}

// remote is an option that declares nothing. Package graph calls its Describe.
type remote struct {
	graph.ToolOption
	server *Server
	name   string
}

func (r remote) Describe(t *spec.Tool) error {
	t.Input, _ = spec.ParseSchema([]byte(`{"type":"object"}`)) // Keeps one fault from causing another.
	return r.server.describe(t, r.name)
}
