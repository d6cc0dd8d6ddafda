package proof

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
)

// An observation is one run, as the outside world saw it.
type observation struct {
	variant int
	// low lists, for each node, what reached the sinks that the experiment must
	// not move, and high what reached any other.
	low, high map[string][]string
	// leaks are the places where dye was found and must not be.
	leaks []string

	// effects counts the runs of each call that is not safe to repeat, and lost the results that did not arrive.
	effects map[string]int
	lost    int

	// permitRequests are the requests for permits, and permitted the people to whom their answers allow calls.
	permitRequests, permitted []string
	// steered counts the calls that had dye and needed a permit.
	steered int
	// By tool, calls has the ids of those that ran, and order how they were judged. read is what checks read.
	calls       map[string][]string
	order, read map[string]string
	key         string

	// The rest tells when a documented exception applies, and feeds the counts.
	fates    map[place]string
	views    map[place][]view
	finished map[string]bool
	invalid  tally // For each node, the calls whose arguments were not valid.
	audits   []wire.Audit
	result   security.Value
	// lastControl has each node's control at the end, if the run has spent all of an allowance of secret bits.
	lastControl map[string]security.Label
	// innerViews is views for inner agents, and shownAt the request that led to each head of their transcripts.
	innerViews map[after][]view
	shownAt    map[string]string
	// late has the nodes that follow a sleep whose length changed content chose.
	late   map[string]bool
	waited tally

	// The task in progress has caused these.
	newLow, newHigh []string
	newViews        []view
}

// A place is one round of a node, and in a map one item.
type place struct {
	node        string
	round, item int
}

const (
	succeeded = "succeeded"
	skipped   = "skipped"
)

func (o *observation) reach(low bool, what string) {
	if !low {
		o.newHigh = append(o.newHigh, what)
		return
	}
	o.newLow = append(o.newLow, what)
	o.mustBeClean(what)
}

// keep files what has just been reached under a node.
func (o *observation) keep(node string) {
	if o.late[node] && len(o.newLow) > 0 {
		o.leaks = append(o.leaks, "the time of "+o.newLow[0])
	}
	o.low[node], o.high[node] = append(o.low[node], o.newLow...), append(o.high[node], o.newHigh...)
	o.newLow, o.newHigh, o.newViews = nil, nil, nil
}

func (o *observation) mustBeClean(what string) {
	if strings.Contains(what, dye) {
		o.leaks = append(o.leaks, what)
	}
}

// called notes that a tool's body ran.
func (c *testCase) called(t *tool, data json.RawMessage) {
	var args map[string]json.RawMessage
	if err := json.Unmarshal(data, &args); err != nil {
		panic(err)
	}
	c.now.reach(false, t.name+string(data))
	switch {
	case t.unenforced:
		return
	case c.clearance >= 0 && t.addressed && string(args["to"]) == string(encode(ana)):
		return
	case c.clearance >= 0 && (t.cap > c.clearance || t.checkWaives) && (!c.foreign || t.anyReaders):
		return
	case c.clearance >= 0:
	case t.accepts:
		return
	case t.checked: // Its check may waive anything but a bound argument, a fact or an earlier call.
		c.now.mustBeClean(t.name + " bound to " + string(args[t.bound]) + c.now.read[t.name+string(data)])
		return
	case t.permits != nil:
		c.now.withinPermit(t, args)
		return
	default:
		delete(args, t.open)
	}
	c.now.reach(true, t.name+string(encode(args)))
}

// shown notes a request to a model's provider.
func (c *testCase) shown(limit int, v view) {
	c.now.newViews = append(c.now.newViews, v)
	c.now.reach(limit <= c.clearance, "model "+v.text)
}

// labelled notes data that leaves the run with labels, one of which must own up to any dye.
func (c *testCase) labelled(what string, data []byte, labels ...security.Label) {
	if !slices.ContainsFunc(labels, func(l security.Label) bool {
		claimed := class{l.Integrity() == security.Untrusted, int(l.Confidentiality()), unnamed}
		if l.Readers().Named() {
			claimed.readers = anas
		}
		return c.varies(claimed)
	}) {
		c.now.mustBeClean(fmt.Sprintf("%s labelled %s: %s", what, labels, data))
	}
}

func (c *testCase) checkSentLabels(t *tool, header string, data []byte) {
	var sent wire.Labels
	var args map[string]json.RawMessage
	if json.Unmarshal([]byte(header), &sent) != nil || json.Unmarshal(data, &args) != nil {
		panic("a peer was sent " + header + string(data))
	}
	for name, arg := range args {
		c.labelled(t.name+"."+name, arg, sent.Context, sent.Fields[name])
	}
}

const argumentInHistory = "history of a valid call "

// history notes one task as Temporal would record it.
func (c *testCase) history(task wire.Task, r wire.Result) {
	if c.clearance < 0 {
		return
	}
	c.now.mustBeClean("history " + string(encode(task)) + string(encode(r)))
	if c.forks {
		return // A fork's history repeats values of its original's, so they cannot be counted.
	}
	handles := []*wire.Handle{r.Value}
	if r.Failure != nil {
		handles = append(handles, r.Failure.Detail)
		if task.Prepare != nil && r.Failure.Kind == wire.Invalid {
			c.now.invalid[task.Node]++
		}
	}
	// A call is prepared again after it has asked, and whether it asked is part of the run's outline.
	if r.Prepared != nil && task.Prepare.Earlier == nil {
		handles = append(handles, r.Prepared.Reason)
		for name, arg := range r.Prepared.Args {
			// The graph's own arguments are copies of values that history has
			// already, and that a step ran at all is part of the run's outline.
			if task.Prepare.Head != "" && !slices.Contains(r.Prepared.Bound, name) && arg.Ref == "" {
				c.now.reach(true, argumentInHistory+string(arg.Value.JSON()))
			}
		}
	}
	for _, h := range handles {
		if h != nil && h.Ref == "" && task.Node != "" && task.Permit == nil {
			c.now.reach(true, "history "+string(h.Value.JSON()))
		}
	}
}

// survey notes how each node's latest round ended, and returns the rounds in progress.
func (o *observation) survey(r *inproc.Run) map[string]int {
	rounds := map[string]int{}
	for i, n := range r.Nodes {
		at := place{node: nodeName(i), round: n.Runs}
		if rounds[at.node] = n.Runs; r.Ending != "" {
			continue // From here on, nodes are cut short.
		}
		if o.finished[at.node] = n.Phase == "finished"; n.Phase == "working" {
			at.round--
		}
		switch {
		case n.Failure != nil:
			o.fates[at] = n.Failure.Message
		case n.Output != nil:
			o.fates[at] = succeeded
		default:
			o.fates[at] = skipped
		}
	}
	return rounds
}

func (c *testCase) env(s *store.Store) activities.Env {
	tokens := token.NewSource(token.Credentials{AuthURL: "http://auth.invalid", ClientID: "random", ClientSecret: "none", HTTPClient: &http.Client{Transport: transport(c.servePeers)}})
	return activities.Env{Graph: c.graph, Store: s, Tokens: tokens}
}

func (c *testCase) start(ctx context.Context, s *store.Store) (*inproc.Run, error) {
	row, err := store.NewRow(&store.Blob{Input: &wire.Staged{Value: c.document(c.input, ""), Peer: c.caller}})
	if err != nil {
		return nil, err
	}
	r := inproc.Start(c.env(s), encode(wire.Envelope{Ref: row.ID}))
	// The two runs of a case finish their parallel tasks in different orders.
	r.Pick, r.Checkpoints = rand.New(rand.NewPCG(c.seed, digest(fmt.Sprint(c.now.variant)))).IntN, c.checkpoints
	return r, s.Record(ctx, store.Staging(r.Run.ID), nil, row)
}

func (c *testCase) run(ctx context.Context, s *store.Store, variant int) (*observation, error) {
	o := &observation{
		variant: variant, low: map[string][]string{}, high: map[string][]string{},
		fates: map[place]string{}, views: map[place][]view{}, finished: map[string]bool{}, effects: map[string]int{},
		calls: map[string][]string{}, order: map[string]string{}, read: map[string]string{},
		innerViews: map[after][]view{}, shownAt: map[string]string{}, late: map[string]bool{}, waited: tally{}, invalid: tally{},
	}
	c.now = o
	r, err := c.start(ctx, s)
	if err != nil {
		return nil, err
	}
	c.repeatTasks(r)
	o.key = r.Run.Key
	conversations, handover := map[string]place{}, c.planFork(ctx, r)
	r.Observe = func(task wire.Task, result wire.Result) {
		handover.note(task, result)
		c.history(task, result)
		c.noteOrder(task)
		o.countEffect(r, task)
		c.noteSleep(task, result)
		if rounds := o.survey(r); task.Turn != nil && slices.Contains(c.inners, task.Node) {
			o.noteInner(task, result)
		} else if task.Turn != nil {
			at, known := conversations[task.Turn.Head]
			if !known {
				at = place{task.Node, rounds[task.Node], task.Turn.Scope.Item}
			}
			if o.views[at] = append(o.views[at], o.newViews...); result.Turned != nil && result.Turned.Head != "" {
				conversations[result.Turned.Head] = at
			}
		}
		if task.Journal != nil {
			o.audits = append(o.audits, task.Journal.Audit...)
		}
		o.keep(task.Node)
	}
	for waiting := true; waiting; {
		if err := r.Settle(handover); errors.Is(err, errForkNow) {
			r = handover.fork(s)
			continue
		} else if err != nil {
			return nil, err
		}
		pending := r.Approvals()
		for _, a := range pending {
			r.Decide(wire.Decision{ID: a.ID, Approve: &c.tools[a.Tool].approved})
		}
		if waiting = len(pending) > 0; !waiting {
			if waiting, err = c.attend(ctx, s, r); err != nil {
				return nil, err
			}
		}
	}
	o.survey(r)
	if most := c.graph.Security.OutcomeBits; most > 0 && r.Run.SecretBits >= most {
		o.lastControl = map[string]security.Label{}
		for i, n := range r.Nodes {
			o.lastControl[nodeName(i)] = n.Control.Label()
		}
	}

	for _, reached := range slices.Concat(slices.Collect(maps.Values(o.low)), slices.Collect(maps.Values(o.high))) {
		slices.Sort(reached)
	}
	c.labelled("the run", encode(o.high), r.Run.Label)
	if err := c.checkRecord(ctx, s, r.Run); err != nil {
		return nil, err
	}
	if r.Run.Output != nil {
		o.result, err = s.Resolve(ctx, r.Run.Key, *r.Run.Output)
		c.labelled("the result", o.result.JSON(), r.Run.Output.Label())
		if c.clearance >= 0 {
			o.mustBeClean("the fetched result " + string(security.Withhold(o.result, level(c.clearance)).JSON()))
		}
	}
	return o, err
}
