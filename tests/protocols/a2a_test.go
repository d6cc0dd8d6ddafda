package protocols_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// overA2A is the driver of A2A's JSON-RPC binding.
type overA2A struct{}

// rpc calls a method. Empty params are left out.
func (c caller) rpc(method, params string, headers ...string) reply {
	c.Helper()
	if params != "" {
		params = `, "params": ` + params
	}
	r := c.do("POST", "/a2a", fmt.Sprintf(`{"jsonrpc": "2.0", "id": 7, "method": %q%s}`, method, params), append([]string{"A2A-Version", "1.0"}, headers...)...)
	r.refused = r.refused || r.rpc()[0].Error != nil
	return r
}

type rpcResponse struct {
	JSONRPC string
	ID      any
	Result  json.RawMessage
	Error   *struct {
		Code    int
		Message string
		Data    []map[string]any
	}
}

// rpc returns the reply's one response, or those of its stream.
func (r reply) rpc() (all []rpcResponse) {
	for line := range strings.Lines(r.body) {
		var one rpcResponse
		if json.Unmarshal([]byte(strings.TrimPrefix(line, "data: ")), &one) == nil {
			all = append(all, one)
		}
	}
	return all
}

// task returns the task that a message was answered with, or the first of its stream.
func (r reply) task() *a2a.Task {
	var result struct{ Task *a2a.Task }
	if json.Unmarshal(r.rpc()[0].Result, &result) != nil || result.Task == nil {
		panic("no task in " + r.body)
	}
	return result.Task
}

// userSays returns the params of a message. Each of more is one more field of it.
func userSays(id, text string, more ...string) string {
	return fmt.Sprintf(`{"message": {%s}}`, strings.Join(append(more, fmt.Sprintf(`"messageId": %q, "role": "ROLE_USER", "parts": [{"text": %q}]`, id, text)), ", "))
}

func toTask(task *a2a.Task) string { return fmt.Sprintf(`"taskId": %q`, task.ID) }
func byID(task *a2a.Task) string   { return fmt.Sprintf(`{"id": %q}`, task.ID) }

func (overA2A) send(c caller, id, text string) reply {
	return c.rpc("SendMessage", userSays(id, text))
}

func (overA2A) answer(c caller, asked reply, text string) reply {
	return c.rpc("SendMessage", userSays(rand.Text(), text, toTask(asked.task())))
}

func (overA2A) reach(c caller, asked reply) []reply {
	task := asked.task()
	return []reply{
		c.rpc("GetTask", byID(task)), c.rpc("ListTasks", `{"includeArtifacts": true}`),
		c.rpc("ListTasks", fmt.Sprintf(`{"contextId": %q, "includeArtifacts": true}`, task.ContextID)),
		c.rpc("SendStreamingMessage", userSays(rand.Text(), "magenta", toTask(task))),
		c.rpc("CancelTask", byID(task)), c.rpc("SubscribeToTask", byID(task)),
	}
}
