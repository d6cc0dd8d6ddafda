package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// The model takes firstToken to begin, and then writes 50 tokens a second.
const firstToken, tokenEvery = 100 * time.Millisecond, 20 * time.Millisecond

// A talker is a model whose every token is the time at which it was written.
type talker struct {
	tokens int
	// together is how many replies start at once, and end only when all have been written.
	together int64
	arrived  atomic.Int64
}

func (m *talker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("Content-Type", "text/event-stream")
	if m.together > 1 {
		for m.arrived.Add(1); m.arrived.Load() < m.together && r.Context().Err() == nil; {
			time.Sleep(100 * time.Millisecond)
		}
		time.Sleep(500*time.Millisecond + rand.N(tokenEvery)) //nolint:gosec // It only spreads the streams out.
	}
	for i, next := 0, time.Now().Add(firstToken); i < m.tokens; i, next = i+1, next.Add(tokenEvery) {
		time.Sleep(time.Until(next))
		sendEvent(w, fmt.Sprintf(`{"choices":[{"delta":{"content":"%d "}}]}`, time.Now().UnixMicro()))
	}
	if m.together > 1 {
		time.Sleep(time.Second)
	}
	sendEvent(w, `{"choices":[{"delta":{},"finish_reason":"stop"}]}`)
	sendEvent(w, "[DONE]")
}

func sendEvent(w http.ResponseWriter, data string) {
	_, _ = io.WriteString(w, "data: "+data+"\n\n") // A failed write means that the client has gone.
	_ = http.NewResponseController(w).Flush()
}

// A chat is an HTTP API that answers a message with server-sent events.
type chat struct {
	client *http.Client
	url    func(thread int) string
}

// send returns the milliseconds until the first text came, and those that each token took from the model.
func (c chat) send(ctx context.Context, thread, tokens int) (first float64, delays []float64, _ error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url(thread), strings.NewReader(`{"prompt":"Tell me more."}`))
	if err != nil {
		return 0, nil, err
	}
	req.Header = http.Header{"Accept": {"text/event-stream"}, "Content-Type": {"application/json"}}
	sent := time.Now()
	resp, err := c.client.Do(req)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	lines := bufio.NewScanner(resp.Body)
	for lines.Scan() {
		var event struct{ Text string }
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); !ok || json.Unmarshal([]byte(data), &event) != nil {
			continue
		}
		for _, token := range strings.Fields(event.Text) {
			if delays == nil {
				first = ms(time.Since(sent))
			}
			written, _ := strconv.ParseInt(token, 10, 64)
			delays = append(delays, ms(time.Since(time.UnixMicro(written))))
		}
	}
	if len(delays) != tokens {
		return 0, nil, errors.Join(fmt.Errorf("%d tokens of %d came, with the status %d", len(delays), tokens, resp.StatusCode), lines.Err())
	}
	return first, delays, nil
}

// chats returns Weir's chat, and then the plain one, on a model.
func (l *lab) chats(ctx context.Context, model *talker) ([]chat, error) {
	l.modelURL = l.serve(model)
	weir, weirErr := l.weirChat(ctx)
	plain, plainErr := l.plainChat()
	return []chat{weir, plain}, errors.Join(weirErr, plainErr)
}

func firstByte(ctx context.Context, l *lab) ([]row, error) {
	chats, err := l.chats(ctx, &talker{tokens: 1})
	if err != nil {
		return nil, err
	}
	var took [2][]float64
	for range 1 + size(25, 3) { // The first message warms up.
		for i, c := range chats {
			first, _, err := c.send(ctx, 0, 1)
			if err != nil {
				return nil, err
			}
			took[i] = append(took[i], first-ms(firstToken))
			time.Sleep(50 * time.Millisecond) // A person writes to a thread that has come to rest.
		}
	}
	return []row{beside("From a thread's message over HTTP to its first streamed text, beyond the model's own delay", "ms", median(took[0][1:]), "plain loop", median(took[1][1:]))}, nil
}

func streams(ctx context.Context, l *lab) ([]row, error) {
	const startsAtOnce = 20
	open, tokens := size(200, 5), size(200, 5)
	model := &talker{tokens: tokens, together: int64(open)}
	chats, err := l.chats(ctx, model)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	var delays [2][]float64
	for i, c := range chats {
		var threads atomic.Int64
		model.arrived.Store(0)
		if err := times(ctx, open, open, func(ctx context.Context) error {
			thread := threads.Add(1)
			for model.arrived.Load() < thread-startsAtOnce && ctx.Err() == nil {
				time.Sleep(100 * time.Millisecond)
			}
			_, own, err := c.send(ctx, int(thread), tokens)
			mu.Lock()
			defer mu.Unlock()
			delays[i] = append(delays[i], own...)
			return err
		}); err != nil {
			return nil, err
		}
	}
	name := fmt.Sprintf("From the model's token to the reader, with %d streams of 50 tokens a second: 99th percentile", open)
	return []row{
		beside(name, "ms", percentile(delays[0], 99), "plain loop", percentile(delays[1], 99)),
		beside("The median", "ms", median(delays[0]), "plain loop", median(delays[1])),
	}, nil
}
