package mcptool_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/graph/mcptool"
)

// The raw server writes its messages by hand, as no SDK would let a test do.
const rawTools = `{"tools":[null,
{"name":"reply","annotations":{"readOnlyHint":"yes"},"inputSchema":{"type":"object","properties":{"result":{},"error":{},"print":{"type":"string"},"freeze":{"type":"boolean"}}}},
{"name":"pid","inputSchema":{"type":"object"}},
{"name":"echo","inputSchema":{"type":"object","properties":{"id":{"type":"integer","maximum":700000000000000123},"owner":{"type":["string","null"]},"title":{"type":"string"}}}},
{"name":"open","inputSchema":{"type":"object","properties":{"cents":{"type":"integer"},"to":{"type":"string"}},"additionalProperties":true}},
{"name":"either","inputSchema":{"anyOf":[{"$ref":"#/$defs/byID"},{"properties":{"name":{"type":"string"}},"required":["name"]}],"$defs":{"byID":{"properties":{"id":{"type":"integer"}},"required":["id"]}}}},
{"name":"mail","inputSchema":{"type":"object","properties":{"to":{"type":"string","pattern":"^(?!\\.)[^@]+@[^@]+$"}}}}]}`

type rawRequest struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Name      string
		Arguments json.RawMessage
	}
}

type rawOrders struct {
	Result, Error json.RawMessage
	Print         string
	Freeze        bool
}

// answer returns nothing for a notification. Tools other than reply and pid return their arguments.
func (r rawRequest) answer() (message []byte, orders rawOrders) {
	_ = json.Unmarshal(r.Params.Arguments, &orders)
	key, value := "result", `{"structuredContent":`+string(r.Params.Arguments)+`}`
	switch {
	case r.ID == nil:
		return nil, orders
	case r.Method == "initialize":
		value = `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"raw","version":"1"}}`
	case r.Method == "tools/list":
		value = rawTools
	case r.Method == "ping":
		value = `{}`
	case r.Method != "tools/call":
		key, value = "error", `{"code":-32601,"message":"no such method"}`
	case r.Params.Name == "pid":
		value = fmt.Sprintf(`{"structuredContent":%d}`, os.Getpid())
	case orders.Error != nil:
		key, value = "error", string(orders.Error)
	case orders.Result != nil:
		value = string(orders.Result)
	}
	return must(json.Marshal(map[string]json.RawMessage{"jsonrpc": []byte(`"2.0"`), "id": r.ID, key: []byte(value)})), orders
}

// rawMain serves, and exits, if the process was started by rawStdio.
func rawMain() {
	quirk := os.Getenv("RAW_QUIRK")
	if quirk == "" {
		return
	}
	fmt.Fprintln(os.Stderr, "\x1b[31mstarted with", os.Getenv("TOKEN"))
	if quirk == "slow" {
		for _, err := os.Stat(os.Getenv("GO_ON")); err != nil; _, err = os.Stat(os.Getenv("GO_ON")) {
			time.Sleep(20 * time.Millisecond)
		}
	}
	lines := bufio.NewScanner(os.Stdin)
	for first := true; lines.Scan(); first = false {
		var r rawRequest
		_ = json.Unmarshal(lines.Bytes(), &r)
		message, orders := r.answer()
		switch early := first && r.Method != "initialize"; {
		case early && quirk == "exits":
			os.Exit(1)
		case early && quirk == "silent" || message == nil:
			continue
		case quirk == "stateless" && r.Method == "initialize":
			message = fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32022,"message":"use 2026-07-28"}}`, r.ID)
		case quirk == "stateless" && r.Method == "server/discover":
			message = fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":{"supportedVersions":["2026-07-28"],"capabilities":{}}}`, r.ID)
		case quirk == "indents":
			message = must(json.MarshalIndent(json.RawMessage(message), "", "  "))
		case quirk == "windows":
			message = fmt.Appendf(nil, "\uFEFF%s\r\n\r", message)
		}
		if fmt.Printf("%s%s\n", orders.Print, message); orders.Freeze {
			time.Sleep(time.Hour)
		}
	}
	os.Exit(0)
}

func rawStdio(quirk string) mcptool.Config {
	return mcptool.Config{Command: []string{must(os.Executable())}, Env: map[string]string{"RAW_QUIRK": quirk, "TOKEN": "s3cret"}}
}

// rawHTTP serves at the URL that it returns. Intercept may answer a request itself, and then returns true.
func rawHTTP(t *testing.T, intercept func(http.ResponseWriter, *http.Request, rawRequest) bool) string {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request rawRequest
		body, _ := io.ReadAll(r.Body)
		if _ = json.Unmarshal(body, &request); intercept(w, r, request) {
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Mcp-Session-Id", "1")
		message, _ := request.answer()
		if message == nil {
			w.WriteHeader(http.StatusAccepted)
		}
		_, _ = w.Write(message)
	}))
	t.Cleanup(web.Close)
	return web.URL
}

// A buffer may be written and read at once.
type buffer struct {
	mu   sync.Mutex
	data []byte
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.data = append(b.data, p...)
	return len(p), nil
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return string(b.data)
}
