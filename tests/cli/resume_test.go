package cli

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const payroll = `graph: payroll
input: {integrity: trusted}
mcp:
  bank: {url: "${BANK_URL}"}
tools:
  pay: {mcp: bank, source_integrity: trusted, accepts_untrusted: true}
nodes:
  again: {tool: pay, literals: {to: again}}
  took: {tool: pay, literals: {to: took}}
  lost: {tool: pay, literals: {to: lost}}
  instead: {tool: pay, literals: {to: instead}}
  last: {tool: pay, literals: {to: last}}
edges:
  - {from: lost, to: instead, on_error: true}
  - {from: again, to: last}
  - {from: took, to: last}
output: took
`

// A bank counts its payments, and drops the connection after each until it is mended.
type bank struct {
	mu     sync.Mutex
	paid   map[string]int
	mended bool
}

func (b *bank) start(t *testing.T) (url string) {
	type payment struct {
		To string `json:"to"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "bank"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "pay", Description: "Pay someone."},
		func(_ context.Context, _ *mcp.CallToolRequest, p payment) (*mcp.CallToolResult, payment, error) {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.paid[p.To]++
			return nil, p, nil
		})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		b.mu.Lock()
		drop := !b.mended && bytes.Contains(body, []byte("tools/call"))
		b.mu.Unlock()
		if drop {
			handler.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(web.Close)
	return web.URL
}

func TestEachFormOfResume(t *testing.T) {
	b := &bank{paid: map[string]int{}}
	u := newUser(t, "BANK_URL="+b.start(t))
	u.dev("-f", u.write("payroll.yaml", payroll))
	u.weir(0, "start", "payroll", "--input", "{}", "--id", "june")
	stall := map[string]string{}
	u.eventually("three stalls", func() bool {
		for _, s := range decode[run](u.weir(0, "show", "june", "--json")).Stalls {
			stall[s.Node] = s.ID
		}
		return len(stall) == 3
	})
	b.mu.Lock()
	b.mended = true
	b.mu.Unlock()

	u.weir(1, "show", "june", "--wait").says("weir resume june --stall "+stall["took"]+" --result JSON", "weir resume june --stall "+stall["lost"]+" --failed")
	u.weir(2, "resume", "june", "--failed").says("name one of the stalls", "(again)", "(took)", "(lost)")
	u.weir(2, "resume", "june", "--stall", "none").says("name one of the stalls")
	u.weir(2, "resume", "june", "--stall", stall["took"], "--result", `{"to":`).says("the result")

	u.weir(0, "resume", "june", "--stall", stall["took"], "--result", "@"+u.write("receipt.json", "\ufeff"+`{"to": "as the statement says"}`+"\r\n"))
	u.weir(0, "resume", "june", "--stall", stall["lost"], "--failed")
	u.weir(0, "resume", "june")
	u.weir(0, "show", "june", "--wait").says("as the statement says")

	b.mu.Lock()
	defer b.mu.Unlock()
	if want := map[string]int{"again": 2, "took": 1, "lost": 1, "instead": 1, "last": 1}; !maps.Equal(b.paid, want) {
		t.Errorf("payments: %v, want %v", b.paid, want)
	}
}
