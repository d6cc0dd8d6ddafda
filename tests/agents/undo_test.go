package agents

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"

	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/starter"
)

func TestADeniedFlightCancelsTheHotel(t *testing.T) {
	w := newWorld(t, setup{})
	id := w.start("booking", "lisbon", fields{"auto_book_under": nil})
	w.check(w.client.Approve(w.ctx, w.asked(id, "reserve_hotel").ID))
	flight := w.asked(id, "reserve_flight")
	w.holds("lis-miradouro confirmed")
	w.check(w.client.Deny(w.ctx, flight.ID))
	w.ends(id, starter.Failed)
	w.holds("lis-miradouro cancelled")
}

func TestASoldOutFlightCancelsTheHotel(t *testing.T) {
	w := newWorld(t, setup{catalog: `{
		"cities": [{"name": "Lisbon"}, {"name": "London"}],
		"hotels": [{"id": "inn", "city": "Lisbon", "name": "Inn", "nightly_cents": 5000, "rooms": 5}],
		"flights": [{"id": "glider", "origin": "London", "destination": "Lisbon", "airline": "Glider",
			"departs": "08:00", "returns": "19:00", "total_cents": 9000, "seats": 1}]}`})
	id := w.start("booking", "lisbon", fields{"auto_book_under": nil})
	w.check(w.client.Approve(w.ctx, w.asked(id, "reserve_hotel").ID))
	flight := w.asked(id, "reserve_flight")

	w.ends(w.start("booking", "lisbon", nil), starter.Completed) // Another guest takes the seat.
	w.check(w.client.Approve(w.ctx, flight.ID))
	contains(t, w.ends(id, starter.Failed).Error.Detail, "sold out")
	w.holds("inn cancelled", "inn confirmed", "glider confirmed")
}

// A latch has the supplier act on the first request under a path, and holds its answer back.
type latch struct {
	prefix           string
	reached, release chan struct{}
	once             sync.Once
}

func newLatch(prefix string) *latch {
	return &latch{prefix: prefix, reached: make(chan struct{}), release: make(chan struct{})}
}

func (l *latch) hold(w http.ResponseWriter, r *http.Request, next http.Handler) {
	answer := httptest.NewRecorder()
	next.ServeHTTP(answer, r)
	if strings.HasPrefix(r.Method+" "+r.URL.Path, l.prefix) {
		l.once.Do(func() { close(l.reached) })
		select {
		case <-l.release:
		case <-r.Context().Done():
		}
	}
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w)
}

func (w *world) await(done <-chan struct{}) {
	w.t.Helper()
	select {
	case <-done:
	case <-w.ctx.Done():
		w.t.Fatal("the request never came")
	}
}

// awaitCancelRequest returns once Temporal has recorded that the run is to stop.
func (w *world) awaitCancelRequest(id string) {
	w.t.Helper()
	temporal, _ := testenv.Temporal(w.t)
	for ; w.ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		for _, h := range testenv.Histories(w.t, temporal, id) {
			for _, e := range h.GetEvents() {
				if e.GetEventType() == enums.EVENT_TYPE_WORKFLOW_EXECUTION_CANCEL_REQUESTED {
					return
				}
			}
		}
	}
	w.t.Fatalf("%s was never cancelled", id)
}

func TestCancellingAwaitsAReservationAndUndoesIt(t *testing.T) {
	for route, want := range map[string][]string{
		"hotels":  {"lis-miradouro cancelled"},
		"flights": {"lis-miradouro cancelled", "lon-lis-early cancelled"},
	} {
		t.Run(route, func(t *testing.T) {
			l := newLatch("POST /" + route)
			w := newWorld(t, setup{supplier: l.hold})
			id := w.start("booking", "lisbon", nil)
			w.await(l.reached)
			w.check(w.client.Cancel(w.ctx, id))
			w.awaitCancelRequest(id)
			close(l.release)
			w.ends(id, starter.Cancelled)
			w.holds(want...)
		})
	}
}

func TestCancellingCancelsTheSearch(t *testing.T) {
	l := newLatch("GET /hotels")
	w := newWorld(t, setup{supplier: l.hold})
	id := w.start("booking", "lisbon", nil)
	w.await(l.reached)
	w.check(w.client.Cancel(w.ctx, id))
	w.awaitCancelRequest(w.searchRun())
	close(l.release)
	w.ends(id, starter.Cancelled)
	w.ends(w.searchRun(), starter.Cancelled)
	w.holds()
}
