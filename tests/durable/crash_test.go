package durable_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/demo/offline"
	"github.com/weir/weir/internal/demo/shipped"
	"github.com/weir/weir/internal/demo/supplier"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

var (
	crashSeed  = flag.Uint64("seed", 1, "picks the moments at which the crash test kills a process")
	crashKills = flag.Int("kills", 0, "how often the crash test kills a process (default 3, or 54 with -full). Past 54, add -full, so that travellers wait long enough")
)

const (
	// travellers is how many trips are under way. With most waiting for Temporal to notice a kill, a few must still be moving.
	travellers = 24
	// serverEvery says which kills are of the server, which takes far longer to start than the worker.
	serverEvery = 10
	// noticesPath is where the worker announces the end of each run.
	noticesPath = "/notices"
)

// playTravel hosts booking and search, and prints the address of search's HTTP API.
func playTravel(ctx context.Context, r role) {
	c, model := r.client(ctx), offline.Model.Spec()
	model.BaseURL, model.HTTPClient = r.Service+"/v1", nil
	verifier := must(token.NewVerifier(ctx, token.VerifierConfig{AuthURL: r.Auth, Logger: quiet}))
	var api *httptest.Server
	for _, name := range []string{"booking", "search"} {
		id := shipped.ClientOf(name)
		tokens := token.NewSource(token.Credentials{AuthURL: r.Auth, ClientID: id, ClientSecret: r.Secrets[id]})
		g := must(shipped.Graph(name, shipped.Config{SupplierURL: r.Service, Tokens: tokens}))
		// A booking has about 25 tasks, so crashes fall around checkpoints too.
		config := worker.Config{Client: c, Model: model, Tokens: tokens, Peers: map[string]string{"search": r.API}, Verifier: verifier, CheckpointEvery: 15, Logger: quiet}
		config.Notify, config.NotifyOf = must(worker.Webhook(r.Service+noticesPath, strings.Repeat("test", 8))), []worker.NoticeType{worker.RunEnded}
		must(worker.Start(ctx, config, g))
		if name == "search" {
			api = httptest.NewServer(must(worker.Handler(config, g)))
		}
	}
	fmt.Println(api.Listener.Addr())
	<-ctx.Done()
}

// An agency is the shipped agents on a server and a worker that can be killed.
// The supplier, the model and the auth service stay up, in the test's process.
type agency struct {
	*starter.Client
	t         *testing.T
	supplier  *supplier.Supplier
	roles     map[string]role
	relays    map[string]*relay
	processes map[string]*process

	// requests counts those to the supplier and the model. Each that has had its
	// effect is offered on moments, and is answered once its channel is closed.
	requests atomic.Int64
	moments  chan chan struct{}
	// ends holds the status that the webhook was told of each run, by its id.
	ends sync.Map
}

func newAgency(t *testing.T) *agency {
	a := &agency{t: t, moments: make(chan chan struct{}), processes: map[string]*process{}}
	a.relays = map[string]*relay{"server": newRelay(t, ""), "travel": newRelay(t, "")}
	verifier, credentials := authService(t, shipped.Clients...)
	a.supplier = must(supplier.Open(t.Context(), supplier.Config{Path: filepath.Join(t.TempDir(), "supplier.db"), Logger: quiet}))
	t.Cleanup(func() { _ = a.supplier.Close() })
	mux := http.NewServeMux()
	mux.Handle("/", a.supplier.Handler(verifier))
	mux.Handle("/v1/", offline.Model)
	outside := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == noticesPath {
			var n worker.Notice
			if json.NewDecoder(r.Body).Decode(&n) == nil { // A kill may cut it short.
				a.ends.Store(n.Run, n.Status)
			}
			return
		}
		answer, release := httptest.NewRecorder(), make(chan struct{})
		mux.ServeHTTP(answer, r)
		a.requests.Add(1)
		select {
		case a.moments <- release:
			<-release
		default:
		}
		w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	}))
	t.Cleanup(outside.Close)

	travel := role{Name: "travel", Dir: t.TempDir(), Temporal: a.relays["server"].address, Service: outside.URL, API: "http://" + a.relays["travel"].address, Secrets: map[string]string{}}
	for id, c := range credentials {
		travel.Auth, travel.Secrets[id] = c.AuthURL, c.ClientSecret
	}
	a.roles = map[string]role{"server": {Name: "server", Dir: t.TempDir()}, "travel": travel}
	a.start("server")
	a.start("travel")
	a.Client = travel.client(t.Context())
	t.Cleanup(func() {
		temporal, _, _ := a.Temporal()
		temporal.Close()
		_ = a.Close()
	})
	return a
}

func (a *agency) start(name string) {
	a.processes[name] = spawn(a.t, a.roles[name])
	a.relays[name].point(a.processes[name].address)
}

// kinds are the trips: for each, the calls that a person approves. All others are denied.
var kinds = []struct {
	name     string
	approves []string
	status   wire.Status
	supplier string
}{
	{"automatic", nil, wire.Completed, "[room confirmed, seat confirmed, mail]"},
	{"approved", []string{"reserve_hotel", "reserve_flight"}, wire.Completed, "[room confirmed, seat confirmed, mail]"},
	{"denied", []string{"reserve_hotel"}, wire.Failed, "[room cancelled]"},
}

func tripID(n int) string { return fmt.Sprint("trip-", n) }
func guest(n int) string  { return fmt.Sprintf("guest-%d@mail.example", n) }

// book sees the nth trip through, as a person who tries again whenever something is down.
func (a *agency) book(ctx context.Context, n int) {
	var request map[string]any
	check(json.Unmarshal(must(os.ReadFile(filepath.Join(testenv.Root(), "examples", "lisbon.json"))), &request))
	checkin, kind := time.Date(2030, 1, 1+4*n, 0, 0, 0, 0, time.UTC), kinds[n%len(kinds)]
	request["checkin"], request["checkout"], request["guest_email"] = checkin.Format(time.DateOnly), checkin.AddDate(0, 0, 3).Format(time.DateOnly), guest(n)
	if kind.approves != nil {
		delete(request, "auto_book_under")
	}
	g := must(shipped.Graph("booking", shipped.Config{}))
	for started := false; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		if !started {
			_, err := a.StartJSON(ctx, g, must(json.Marshal(request)), starter.ID(tripID(n)))
			started = err == nil || errors.Is(err, starter.ErrExists)
			continue
		}
		r, _ := a.WaitUntil(ctx, tripID(n), func(s wire.Status) bool { return s != wire.Running })
		if r.Status == wire.Completed && kind.approves == nil {
			a.fork(ctx, tripID(n))
		}
		if r.Status.Closed() || r.Status == wire.Stalled {
			return
		}
		pending, _ := a.Approvals(ctx, tripID(n), starter.Page{})
		for _, p := range pending {
			if slices.Contains(kind.approves, p.Tool) {
				_ = a.Approve(ctx, p.ID)
			} else {
				_ = a.Deny(ctx, p.ID)
			}
		}
	}
}

// fork forks a trip just after its room was reserved, and denies all that the fork asks, so that it fails.
func (a *agency) fork(ctx context.Context, id string) {
	steps := must(a.Steps(ctx, id, 0))
	at := slices.IndexFunc(steps, func(s starter.Step) bool { return s.Tool == "reserve_hotel" && s.Event == "done" }) + 2
	for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		if _, err := a.Fork(ctx, id, at, starter.ID(forkID(id))); err != nil && !errors.Is(err, starter.ErrExists) {
			continue
		}
		r, _ := a.WaitUntil(ctx, forkID(id), func(s wire.Status) bool { return s != wire.Running })
		if r.Status.Closed() || r.Status == wire.Stalled {
			return
		}
		pending, _ := a.Approvals(ctx, forkID(id), starter.Page{})
		for _, p := range pending {
			_ = a.Deny(ctx, p.ID)
		}
	}
}

func forkID(id string) string { return "fork-of-" + id }

// bookAll books trips from the nth on, in whole sets of kinds, until enough is closed. It then
// waits for them, and returns the number of the next.
func (a *agency) bookAll(n int, enough <-chan struct{}) int {
	var booking sync.WaitGroup
	defer booking.Wait()
	for slots := make(chan struct{}, travellers); ; {
		for range kinds {
			slots <- struct{}{}
			trip := n
			booking.Go(func() { a.book(patient(a.t), trip); <-slots })
			n++
		}
		select {
		case <-enough:
			return n
		default:
		}
	}
}

// atSupplier lists what the supplier holds for the nth trip.
func (a *agency) atSupplier(n int) string {
	var held []string
	for _, r := range must(a.supplier.Reservations(a.t.Context())) {
		if r.GuestEmail == guest(n) {
			held = append(held, map[bool]string{true: "room ", false: "seat "}[r.HotelID != ""]+r.Status)
		}
	}
	for _, m := range must(a.supplier.Outbox(a.t.Context())) {
		if m.To == guest(n) {
			held = append(held, "mail")
		}
	}
	return "[" + strings.Join(held, ", ") + "]"
}

var particular = regexp.MustCompile(`R-\w+|\d{4}-\d\d-\d\d`)

// account returns all that must be the same for two runs of one kind: the end,
// and every audit record and step with its labels. Only retries may differ.
func (a *agency) account(id string) string {
	r, s := must(a.Run(a.t.Context(), id)), store.Of(a.Client)
	audit, steps := journal(a.t, s, must(s.Run(a.t.Context(), id)).Key)
	steps = slices.DeleteFunc(steps, func(step string) bool { return strings.Contains(step, string(wire.EventRetrying)) })
	return particular.ReplaceAllString(fmt.Sprintln(r.Status, r.Label, string(r.Output), r.Error, r.Stalls, audit, steps, a.transcript(id)), "_")
}

// transcript says what a run's transcript has of each step that is no retry.
func (a *agency) transcript(id string) []string {
	t := must(a.Transcript(a.t.Context(), id, security.UserIdentity))
	lines := t.Lacks
	for _, s := range t.Steps {
		if s.Event != string(wire.EventRetrying) {
			bodies, _ := a.RequestBodies(a.t.Context(), id, s.Seq, security.UserIdentity)
			lines = append(lines, fmt.Sprint(s.Node, s.Tool, s.Event, len(s.Requests), len(bodies), len(s.Arguments), s.Result != nil))
		}
	}
	return slices.Sorted(slices.Values(lines))
}

// crash kills a process so many times, each time at one of the next few requests.
// Half the kills come before the request is answered.
func (a *agency) crash(kills int) map[string]int {
	random, killed := rand.New(rand.NewPCG(*crashSeed, 0)), map[string]int{}
	for kill := range kills {
		at, name := a.requests.Load()+1+random.Int64N(3), "travel"
		if kill%serverEvery == 1 {
			name = "server"
		}
		var release chan struct{}
		for stuck := time.After(5 * time.Minute); release == nil; {
			select {
			case release = <-a.moments:
				if a.requests.Load() < at {
					close(release)
					release = nil
				}
			case <-stuck:
				return killed
			}
		}
		answer := sync.OnceFunc(func() { close(release) })
		if random.IntN(2) == 0 {
			answer()
			time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
		}
		a.processes[name].kill()
		a.relays[name].point("")
		answer()
		killed[name]++
		a.start(name)
	}
	return killed
}

func TestBookingsSurviveCrashes(t *testing.T) {
	t.Parallel()
	a, kills, enough := newAgency(t), cmp.Or(*crashKills, sized(3, 54)), make(chan struct{})
	close(enough)
	a.bookAll(0, enough)
	var undisturbed []string
	for n := range kinds {
		undisturbed = append(undisturbed, a.account(tripID(n)))
	}
	search, perTrip := a.account(must(a.Runs(t.Context(), starter.Filter{Graph: "search"}))[0].ID), a.requests.Load()/int64(len(kinds))
	fork := a.account(forkID(tripID(0)))
	contains(t, fork, "failed", "reused", "repeated_effect")

	began, booked := time.Now(), make(chan int, 1)
	enough = make(chan struct{})
	go func() { booked <- a.bookAll(len(kinds), enough) }()
	killed := a.crash(kills)
	t.Logf("the kills took %s", time.Since(began).Round(time.Second))
	close(enough)
	end := <-booked
	t.Logf("%d bookings in %s, with the worker killed %d times and the server %d times; the supplier and the model got %d requests, %d without crashes",
		end-len(kinds), time.Since(began).Round(time.Second), killed["travel"], killed["server"], a.requests.Load(), perTrip*int64(end))
	equal(t, "kills while trips were under way", killed["travel"]+killed["server"], kills)

	for n := range end {
		kind := kinds[n%len(kinds)]
		equal(t, tripID(n)+", "+kind.name, must(a.Run(t.Context(), tripID(n))).Status, kind.status)
		equal(t, tripID(n)+" at the supplier", a.atSupplier(n), kind.supplier)
		equal(t, tripID(n)+" beside an undisturbed one", a.account(tripID(n)), undisturbed[n%len(kinds)])
		eventually(t, "the end of "+tripID(n)+" is announced", func() bool {
			status, _ := a.ends.Load(tripID(n))
			return status == string(kind.status)
		})
		if kind.approves == nil {
			equal(t, "the fork of "+tripID(n)+" beside an undisturbed one", a.account(forkID(tripID(n))), fork)
		}
	}
	searches := must(a.Runs(t.Context(), starter.Filter{Graph: "search"}))
	equal(t, "searches", len(searches), end)
	for _, r := range searches {
		equal(t, r.ID+" beside an undisturbed one", a.account(r.ID), search)
	}
	equal(t, "reservations", len(must(a.supplier.Reservations(t.Context()))), end/3*5)
	equal(t, "mails", len(must(a.supplier.Outbox(t.Context()))), end/3*2)
}
