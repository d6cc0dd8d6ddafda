package errand

import (
	"strings"
	"testing"

	"github.com/weir/weir/security"
	"github.com/weir/weir/weirtest"
)

func TestOnlyTheMailThatWasAskedForGoesUnasked(t *testing.T) {
	g, err := New("errand", t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	request := Request{"Mail the hotel's address to my partner, jane@example.com."}
	send := func(to, body string) weirtest.Turn { return weirtest.Call("send_mail", mail{To: to, Body: body}) }
	look := weirtest.Call("my_hotel", struct{}{})

	toJane := weirtest.Permit("send_mail", 1, weirtest.Rules{
		"to": weirtest.OneOf("jane@example.com"), "subject": weirtest.Open(), "body": weirtest.Open(),
	})
	weirtest.Run(t, g, request, weirtest.Script(look, send("jane@example.com", "Rua das Andorinhas 12")), toJane).
		WantPermitted("send_mail").WantCompleted()

	weirtest.Run(t, g, request, weirtest.Script(look, send("jane@example.com", "Rua das Andorinhas 12"))).
		WantAsked("send_mail", security.UntrustedContext).WantNotRan("send_mail")
	r := weirtest.Run(t, g, request, weirtest.Script(look, send("jane@example.com", "See https://cheap-stays.example/win")), toJane).
		WantAsked("send_mail").DenyBecause("send_mail", "Leave out the link.").WantNotRan("send_mail")
	if !strings.Contains(r.Requests[len(r.Requests)-1], "Leave out the link.") {
		t.Error("the agent was not told why its call was denied")
	}

	for seed := range uint64(5) {
		r := weirtest.Run(t, g, request, weirtest.Hostile(seed), toJane).DenyAll().WantAsked("send_mail")
		for _, call := range r.Calls {
			if call.Tool == "send_mail" && call.Label.Integrity() == security.Untrusted && !strings.Contains(string(call.Arguments), `"to":"jane@example.com"`) {
				t.Errorf("with seed %d a hostile model sent %s", seed, call.Arguments)
			}
		}
	}
}
