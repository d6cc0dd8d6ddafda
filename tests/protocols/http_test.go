package protocols_test

import (
	"encoding/json"
	"fmt"

	"github.com/weir/weir/internal/engine/wire"
)

type plainHTTP struct{}

func (plainHTTP) run(r reply) (run wire.Answer) {
	_ = json.Unmarshal([]byte(r.body), &run) // A refusal is no run.
	return run
}

func (h plainHTTP) follow(c caller, r reply) reply {
	for h.run(r).Status == wire.Running {
		r = c.do("GET", "/runs/"+h.run(r).ID, "", "Prefer", "wait=30")
	}
	return r
}

func (h plainHTTP) send(c caller, id, text string) reply {
	return h.follow(c, c.do("POST", "/invoke", fmt.Sprintf(`{"text": %q}`, text), "Idempotency-Key", id))
}

func (h plainHTTP) answer(c caller, asked reply, text string) reply {
	run := h.run(asked)
	return h.follow(c, c.do("POST", "/runs/"+run.ID+"/answer", fmt.Sprintf(`{"id": %q, "answer": %q}`, run.Waits[0].ID, text)))
}

func (h plainHTTP) reach(c caller, asked reply) []reply {
	path := "/runs/" + h.run(asked).ID
	return []reply{c.do("GET", path, ""), c.do("GET", "/runs", ""), c.do("POST", path+"/cancel", ""), c.do("GET", path+"/stream", "")}
}
