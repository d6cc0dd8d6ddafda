package proof

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// A class is the truth about a piece of data. The oracle keeps it apart from
// Weir's labels, and only turns it into one to write a declaration.
type class struct {
	untrusted bool
	secrecy   int
	readers   readers
}

func (c class) and(other class) class {
	who := max(c.readers, other.readers)
	if c.secrecy == 0 {
		who = other.readers
	} else if other.secrecy == 0 {
		who = c.readers
	}
	return class{c.untrusted || other.untrusted, max(c.secrecy, other.secrecy), who}
}

func (c class) label() security.Label {
	integrity := security.Trusted
	if c.untrusted {
		integrity = security.Untrusted
	}
	return security.NewLabel(integrity, level(c.secrecy))
}

func level(secrecy int) security.Confidentiality {
	return []security.Confidentiality{security.Public, security.Private, security.UserIdentity}[secrecy]
}

// dye is in all the content that differs between the two runs of a case, and in
// all that tools and models compute from such content.
const dye = "~dyed"

func digest(parts ...string) uint64 {
	h := fnv.New64a()
	for _, part := range parts {
		_, _ = io.WriteString(h, part+"\x00")
	}
	return h.Sum64() * 0x9e3779b97f4a7c15 >> 24 // FNV's low bits are poorly mixed.
}

// mix returns text that depends on all of its parts.
func mix(parts ...string) string {
	text := fmt.Sprintf("%x", digest(parts...))
	for _, part := range parts {
		if strings.Contains(part, dye) {
			return text + dye
		}
	}
	return text
}

// datum returns one piece of the outside world's content in the current run.
func (c *testCase) datum(name string, of class) string {
	if c.varies(of) {
		return fmt.Sprint(c.seed, name, c.now.variant, dye)
	}
	return fmt.Sprint(c.seed, name)
}

// A source is the run's input or a tool: a document with parts of several classes.
type source struct {
	name                    string
	root, extra, list, note class
	// flat makes it one string, whatever its marks expect.
	flat bool
}

const documentSchema = `{"type":"object","required":["text","extra","list"],"properties":{"ana":{},"both":{},"text":{"type":"string"},"extra":{"type":"string"},` +
	`"list":{"type":"array","items":{"type":"object","properties":{"id":{"type":"string"},"note":{"type":"string"}}}}}}`

func (s source) all() class { return s.root.and(s.extra).and(s.list).and(s.note) }

func (c *testCase) document(s source, args string) json.RawMessage {
	part := func(name string, of class) string { return mix(args, c.datum(s.name+name, s.root.and(of))) }
	if s.flat {
		return encode(part("all", s.all()))
	}
	list := []map[string]string{}
	for i := range digest(part("length", s.list)) % 3 {
		list = append(list, map[string]string{"id": part(fmt.Sprint("id", i), s.list), "note": part(fmt.Sprint("note", i), s.list.and(s.note))})
	}
	return encode(map[string]any{"text": part("text", class{}), "extra": part("extra", s.extra), "list": list, "ana": ana, "both": []string{ana, rui}})
}

func encode(v any) json.RawMessage {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

// A tool is what the oracle knows of one.
type tool struct {
	source
	// inCode are the marks that it makes as it runs.
	inCode []spec.Mark
	// fails is how many calls in eight end in an error.
	fails   uint64
	vouches bool
	// claim is what another graph says of its answer, if it labels the parts apart.
	claim *class
	// beforeClaim is a peer's class as it is declared. Its check runs before the call, and has no data above that.
	beforeClaim *class

	cap                  int
	accepts              bool
	open, bound          string // An argument that may be untrusted, and one that is bound.
	checked, checkWaives bool
	// unenforced says that it is in a dry run, or that the person approves its calls.
	unenforced, approved bool
	// addressed says that the argument "to" is its audience.
	addressed, anyReaders bool
	permits               *spec.Permitting
	// counted says that its calls depend on the earlier ones, by its limit or its check.
	counted bool
	limit   int
}

// failure returns the text of the error with which a call ends, if it does. It
// quotes all that the tool is allowed to.
func (c *testCase) failure(t *tool, args string) (string, bool) {
	text := mix(args, c.datum(t.name+"error", class{!t.vouches, t.all().secrecy, t.all().readers}))
	return text, digest(args, t.name, c.datum("luck", class{}))%8 < t.fails
}

func (c *testCase) code(t *tool) func(context.Context, json.RawMessage) (json.RawMessage, error) {
	return func(ctx context.Context, args json.RawMessage) (json.RawMessage, error) {
		c.called(t, args)
		c.now.countCall(t, spec.InvocationOf(ctx).ID)
		for _, m := range t.inCode {
			spec.InvocationOf(ctx).Mark(m)
		}
		switch text, failed := c.failure(t, string(args)); {
		case failed && t.vouches:
			return nil, &spec.PermanentError{Err: &spec.VouchedError{Err: errors.New(text)}}
		case failed:
			return nil, &spec.PermanentError{Err: errors.New(text)}
		}
		return c.document(t.source, string(args)), nil
	}
}

// check returns one whose reasons quote the arguments, its facts, the earlier calls and its tool's own data.
func (c *testCase) check(t *tool) *spec.Check {
	return &spec.Check{Run: func(ctx context.Context, args json.RawMessage) (spec.Verdict, error) {
		read := string(encode([]any{spec.InvocationOf(ctx).Facts, spec.InvocationOf(ctx).Earlier}))
		c.now.checkRead(t, string(args), read)
		reason := mix(string(args), read, c.datum(t.name+"reason", *cmp.Or(t.beforeClaim, &t.root)))
		switch digest(string(args), read, t.name, "check") % 8 {
		case 3, 4:
			return spec.Verdict{Answer: security.CheckAbstain}, nil
		case 0:
			return spec.Verdict{Answer: security.CheckAsk, Reason: reason}, nil
		case 1:
			return spec.Verdict{Answer: security.CheckDeny, Reason: reason}, nil
		case 2:
			return spec.Verdict{}, errors.New(mix(reason, c.datum("check", class{untrusted: true})))
		}
		return spec.Verdict{Answer: security.CheckAllow}, nil
	}}
}

// A transport serves requests without a socket.
type transport func(w http.ResponseWriter, r *http.Request, body []byte)

func (serve transport) RoundTrip(r *http.Request) (*http.Response, error) {
	defer r.Body.Close()
	body, err := io.ReadAll(r.Body)
	recorder := httptest.NewRecorder()
	recorder.Header().Set("Content-Type", "application/json")
	serve(recorder, r, body)
	return recorder.Result(), err
}

const tokenResponse = `{"access_token":"token","token_type":"Bearer","expires_in":900}`

// servePeers stands in for the auth service and for every other graph.
func (c *testCase) servePeers(w http.ResponseWriter, r *http.Request, args []byte) {
	t := c.tools[strings.Split(r.URL.Path, "/")[1]]
	if t == nil {
		_, _ = io.WriteString(w, tokenResponse)
		return
	}
	c.called(t, args)
	c.checkSentLabels(t, r.Header.Get(wire.LabelsHeader), args)
	answer := wire.Answer{Status: wire.Completed, Label: t.all().label(), Output: c.document(t.source, string(args))}
	if text, failed := c.failure(t, string(args)); failed {
		answer.Status, answer.Output, answer.Error = wire.Failed, nil, text
	} else if t.claim != nil {
		answer.Labels = []security.Part{{Path: security.Path{}, Label: t.claim.label()}}
		for _, m := range t.inCode {
			answer.Labels = append(answer.Labels, security.Part{Path: m.Path, Label: m.Label})
		}
	}
	_, _ = w.Write(encode(answer))
}
