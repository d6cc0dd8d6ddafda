// Package a2aclient calls an A2A 1.0 agent, over JSON-RPC or HTTP+JSON.
//
// An agent's card is a stranger's. Only its interfaces and the names of its
// extensions are read, and no request leaves the origins that the author named.
package a2aclient

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/a2aproject/a2a-go/v2/a2a"
	sdk "github.com/a2aproject/a2a-go/v2/a2aclient"

	"github.com/weir/weir/internal/adapter/oauth"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
)

// Config says how to reach an agent. Package a2atool describes the fields.
type Config struct {
	URL, Card  string
	Headers    map[string]string
	OAuth      *oauth.Client
	NoContext  bool
	HTTPClient *http.Client
}

// An Agent is a [spec.Remote]. It is safe for concurrent use.
type Agent struct {
	card      string
	noContext bool
	guard     *guard
	client    *http.Client
	// known is what the card said when it was last read.
	known atomic.Pointer[endpoint]
}

// An endpoint is the interface that was chosen from a card.
type endpoint struct {
	sdk.Transport
	tenant string
	params sdk.ServiceParams
	// labels says that the agent declares [wire.LabelsExtension].
	labels bool
}

// New checks the settings. It makes no request.
func New(c Config) (*Agent, error) {
	base, err := url.Parse(c.URL)
	if err != nil || origin(base) == "" {
		return nil, errors.New("its url must be like https://host/path, with any credentials under headers or oauth")
	}
	card, err := url.Parse(cmp.Or(c.Card, base.JoinPath(".well-known", "agent-card.json").String()))
	if err != nil || origin(card) == "" {
		return nil, errors.New("its card must be like https://host/agent-card.json")
	}
	for name, value := range c.Headers {
		if strings.ContainsAny(value, "\r\n") {
			return nil, fmt.Errorf("the value of its header %s has a line break", name)
		}
	}
	if c.OAuth != nil {
		if err := c.OAuth.Check(); err != nil {
			return nil, err
		}
	}
	tokens, err := oauth.NewTokens(c.OAuth, c.HTTPClient)
	if err != nil {
		return nil, err
	}
	a := &Agent{card: card.String(), noContext: c.NoContext, client: oauth.WithoutRedirects(c.HTTPClient)}
	a.guard = &guard{next: a.client.Transport, origin: origin(base), headers: c.Headers, tokens: tokens}
	a.client.Transport = a.guard
	return a, nil
}

// A card is all that is decoded of one, so that nothing else in it can matter.
type card struct {
	SupportedInterfaces []a2a.AgentInterface
	Capabilities        struct{ Extensions []extension }
}

type extension struct{ URI string }

func (a *Agent) readCard(ctx context.Context) (c card, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.card, nil)
	if err != nil {
		return c, err
	}
	request.Header.Set(a2a.SvcParamVersion, string(a2a.Version))
	response, err := a.client.Do(request)
	if err != nil {
		return c, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&c)
	return c, err
}

// connect reads the card, and chooses its first interface that may be used.
func (a *Agent) connect(ctx context.Context) (*endpoint, error) {
	card, err := a.readCard(ctx)
	if err != nil {
		e := a.explain(err)
		if e.Untouched, e.Invalid = true, false; !e.Temporary {
			e.Reason += " when it was asked for its card"
		}
		return nil, e
	}
	reason := "offers neither JSONRPC nor HTTP+JSON of A2A 1.0 in its card"
	for _, offered := range card.SupportedInterfaces {
		if !strings.HasPrefix(string(offered.ProtocolVersion)+".", string(a2a.Version)+".") {
			continue
		}
		e := &endpoint{tenant: offered.Tenant, params: sdk.ServiceParams{a2a.SvcParamVersion: {string(a2a.Version)}}}
		switch u, err := url.Parse(offered.URL); {
		case err != nil || !slices.Contains([]a2a.TransportProtocol{a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON}, offered.ProtocolBinding):
			continue
		case origin(u) != a.guard.origin:
			reason = "has a card that leads to another origin than its url; if that is right, make that origin the url, and give the card's address as card"
			continue
		case offered.ProtocolBinding == a2a.TransportProtocolJSONRPC:
			e.Transport = sdk.NewJSONRPCTransport(u.String(), a.client)
		default:
			e.Transport = sdk.NewRESTTransport(u, a.client)
		}
		if e.labels = slices.Contains(card.Capabilities.Extensions, extension{wire.LabelsExtension}); e.labels {
			e.params[a2a.SvcParamExtensions] = []string{wire.LabelsExtension}
		}
		a.known.Store(e)
		return e, nil
	}
	return nil, &spec.RemoteError{Reason: reason, Untouched: true}
}

// contextOf names the context that holds the task of one call, and nothing else.
func contextOf(call string) string { return "weir-" + call }

// Send implements [spec.Remote]. It reads the card anew, so an agent that is
// down is found out before a message can be lost on the way to it.
func (a *Agent) Send(ctx context.Context, m spec.RemoteMessage) (spec.RemoteTask, error) {
	e, err := a.connect(ctx)
	if err != nil {
		return spec.RemoteTask{}, err
	}
	message := &a2a.Message{ID: m.Call, Role: a2a.MessageRoleUser, Parts: partsOf(m.Arguments)}
	if !a.noContext {
		message.ContextID = contextOf(m.Call)
	}
	if e.labels {
		message.Extensions = []string{wire.LabelsExtension}
		message.SetMeta(wire.LabelsExtension, wire.Labels{Context: m.Label, Depth: m.Depth})
	}
	result, err := e.SendMessage(ctx, e.params, &a2a.SendMessageRequest{
		Tenant: e.tenant, Message: message, Config: &a2a.SendMessageConfig{ReturnImmediately: true, HistoryLength: new(0)},
	})
	if err != nil {
		return spec.RemoteTask{}, a.explain(err)
	}
	if task, ok := result.(*a2a.Task); ok {
		return a.progress(task)
	}
	reply, _ := result.(*a2a.Message) // The SDK gives nothing else.
	return a.progress(&a2a.Task{Status: a2a.TaskStatus{State: a2a.TaskStateCompleted, Message: reply}})
}

// Find implements [spec.Remote]. Its only error is that the agent cannot be asked now.
func (a *Agent) Find(ctx context.Context, call string) (string, error) {
	if a.noContext {
		return "", nil
	}
	var listed *a2a.ListTasksResponse
	e, err := a.connect(ctx)
	if err == nil {
		listed, err = e.ListTasks(ctx, e.params, &a2a.ListTasksRequest{Tenant: e.tenant, ContextID: contextOf(call), HistoryLength: new(0)})
	}
	if outage, ok := errors.AsType[*spec.RemoteError](err); ok && outage.Temporary {
		return "", outage
	} else if err != nil {
		return "", nil
	}
	for _, task := range listed.Tasks {
		if task != nil && task.ContextID == contextOf(call) && validID(task.ID) { // An agent that ignores the filter lists other runs' tasks.
			return string(task.ID), nil
		}
	}
	return "", nil
}

// Get implements [spec.Remote]. A call sends one message, so a task that asks for more is cancelled.
func (a *Agent) Get(ctx context.Context, id string) (spec.RemoteTask, error) {
	task, err := a.about(ctx, id, false)
	if err != nil {
		return spec.RemoteTask{}, err
	}
	progress, unfit := a.progress(task)
	if task.Status.State == a2a.TaskStateInputRequired {
		if _, err := a.about(ctx, id, true); temporary(err) {
			return spec.RemoteTask{}, err
		}
		progress.Failure = "asked a question, and was given up; call again with what it asks for"
	}
	return progress, unfit
}

// Cancel implements [spec.Remote].
func (a *Agent) Cancel(ctx context.Context, id string) (spec.RemoteTask, error) {
	task, refusal := a.about(ctx, id, true)
	if refusal == nil {
		return a.progress(task)
	}
	task, err := a.about(ctx, id, false) // It may have ended first.
	switch {
	case err != nil:
		return spec.RemoteTask{}, err
	case task.Status.State.Terminal():
		return a.progress(task)
	case temporary(refusal):
		return spec.RemoteTask{}, refusal
	}
	return spec.RemoteTask{}, &spec.RemoteError{Reason: "refused to cancel its task, which goes on", Detail: "The task is " + id}
}

// about reads or cancels a task.
func (a *Agent) about(ctx context.Context, id string, cancel bool) (task *a2a.Task, err error) {
	e := a.known.Load()
	if e == nil {
		if e, err = a.connect(ctx); err != nil {
			return nil, err
		}
	}
	if cancel {
		task, err = e.CancelTask(ctx, e.params, &a2a.CancelTaskRequest{Tenant: e.tenant, ID: a2a.TaskID(id)})
	} else {
		task, err = e.GetTask(ctx, e.params, &a2a.GetTaskRequest{Tenant: e.tenant, ID: a2a.TaskID(id), HistoryLength: new(0)})
	}
	if err != nil {
		a.known.Store(nil) // The agent may have moved.
		return nil, a.explain(err)
	} else if string(task.ID) != id {
		return nil, &spec.RemoteError{Reason: "answered about another task"}
	}
	return task, nil
}

func temporary(err error) bool {
	e, ok := errors.AsType[*spec.RemoteError](err)
	return ok && e.Temporary
}

// explain sorts an error of the SDK.
func (a *Agent) explain(err error) *spec.RemoteError {
	if e, ok := errors.AsType[*spec.RemoteError](err); ok {
		return e
	}
	said, ok := errors.AsType[*a2a.Error](err)
	if !ok {
		return &spec.RemoteError{Reason: "did not answer as an A2A agent does"}
	}
	e := &spec.RemoteError{Reason: "answered " + a2a.ErrorReason(err), Detail: a.guard.redact(said.Message), Untouched: true}
	switch {
	case errors.Is(err, a2a.ErrInvalidParams), errors.Is(err, a2a.ErrUnsupportedContentType):
		e.Reason, e.Invalid = "refused the message", true
	case errors.Is(err, a2a.ErrInternalError), errors.Is(err, a2a.ErrServerError):
		e.Reason, e.Temporary, e.Untouched = "is unavailable", true, false
	case errors.Is(err, a2a.ErrInvalidAgentResponse):
		e.Untouched = false
	}
	return e
}
