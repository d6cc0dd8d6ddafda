package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"github.com/sashabaranov/go-openai"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	sdkworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/worker"
)

// weirChat serves an agent that streams and remembers, to a caller with a token.
func (l *lab) weirChat(ctx context.Context) (chat, error) {
	const caller, scope = "bench", "chat:invoke"
	folder, err := authserver.Open(filepath.Join(l.dir, "auth"))
	if err != nil {
		return chat{}, err
	}
	_, keyErr := folder.GenerateKey()
	secret, clientErr := folder.AddClient(authserver.Client{ID: caller, Scopes: []string{scope}})
	auth, authErr := authserver.NewHandler(folder, authserver.Config{})
	g, err := graph.New[request, string]("chat", trustedInput, graph.TrustCallers(caller), graph.Agent("talk", "Talk.", graph.Stream(), graph.Remember(0)))
	if err := errors.Join(keyErr, clientErr, authErr, err); err != nil {
		return chat{}, err
	}
	authURL := l.serve(auth)
	ctx, stop := context.WithCancel(ctx)
	l.later(stop)
	verifier, err := token.NewVerifier(ctx, token.VerifierConfig{AuthURL: authURL})
	if err != nil {
		return chat{}, err
	}
	api, err := worker.Handler(worker.Config{Client: l.weir, Verifier: verifier}, g)
	if err != nil {
		return chat{}, err
	}
	url := l.serve(api)
	return chat{
		token.NewSource(token.Credentials{AuthURL: authURL, ClientID: caller, ClientSecret: secret}).Client(g.Name(), scope),
		func(thread int) string { return fmt.Sprintf("%s/chat/threads/t%d/messages", url, thread) },
	}, l.host(ctx, g)
}

func plainReply(ctx workflow.Context) error {
	return workflow.ExecuteActivity(workflow.WithStartToCloseTimeout(ctx, 10*time.Minute), "talk").Get(ctx, nil)
}

// plainChat starts a workflow for each message, whose activity writes straight to the
// caller's connection. That is as quick as can be, and works only inside one process:
// nothing is stored, so a caller who reconnects has lost the text.
func (l *lab) plainChat() (chat, error) {
	var callers sync.Map
	model := modelClient(l.modelURL)
	talk := func(ctx context.Context) error {
		w, _ := callers.Load(activity.GetInfo(ctx).WorkflowExecution.ID)
		reply, err := model.CreateChatCompletionStream(ctx, openai.ChatCompletionRequest{Model: "scripted", Messages: []message{{Role: openai.ChatMessageRoleUser, Content: "Talk."}}})
		if err != nil {
			return err
		}
		defer reply.Close()
		for {
			piece, err := reply.Recv()
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			sendEvent(w.(http.ResponseWriter), fmt.Sprintf(`{"text":%q}`, piece.Choices[0].Delta.Content))
		}
	}
	w := sdkworker.New(l.temporal, "plain", sdkworker.Options{})
	w.RegisterWorkflow(plainReply)
	w.RegisterActivityWithOptions(talk, activity.RegisterOptions{Name: "talk"})
	l.later(w.Stop)
	url := l.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id := wire.NewID()
		callers.Store(id, w)
		run, err := l.temporal.ExecuteWorkflow(r.Context(), client.StartWorkflowOptions{ID: id, TaskQueue: "plain", EnableEagerStart: true}, plainReply)
		if err == nil {
			_ = run.Get(r.Context(), nil) // The caller counts the tokens that came.
		}
	}))
	return chat{http.DefaultClient, func(int) string { return url }}, w.Start()
}
