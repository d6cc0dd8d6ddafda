package supplier

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/security/token"
)

const stay = "&checkin=2020-02-27&checkout=2020-03-01"

var scopes = []string{"hotels:read", "flights:read", "pricing:read", "reservations:write"}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// shop is a supplier behind the real auth service, as one client sees it.
type shop struct {
	*Supplier
	t        *testing.T
	verifier *token.Verifier
	sources  map[string]*token.Source
	bearer   string
	path     string
}

func newShop(t *testing.T) shop {
	t.Helper()
	folder := must(authserver.Open(t.TempDir()))
	must(folder.GenerateKey())
	auth := httptest.NewServer(must(authserver.NewHandler(folder, authserver.Config{Logger: slog.New(slog.DiscardHandler)})))
	t.Cleanup(auth.Close)
	s := shop{t: t, sources: map[string]*token.Source{}, path: filepath.Join(t.TempDir(), "a b?#%.db")}
	for _, id := range []string{"ana", "rui"} {
		secret := must(folder.AddClient(authserver.Client{ID: id, Scopes: scopes}))
		s.sources[id] = token.NewSource(token.Credentials{AuthURL: auth.URL, ClientID: id, ClientSecret: secret})
	}
	s.verifier = must(token.NewVerifier(t.Context(), token.VerifierConfig{AuthURL: auth.URL}))
	return s.open("").as("ana", "supplier")
}

func (s shop) open(catalog string) shop {
	s.Supplier = must(Open(s.t.Context(), Config{Path: s.path, CatalogFile: catalog}))
	s.t.Cleanup(func() { _ = s.Close() })
	return s
}

func (s shop) as(client, audience string, scopes ...string) shop {
	s.bearer = "Bearer " + must(s.sources[client].Token(s.t.Context(), audience, scopes...))
	return s
}

func (s shop) do(route, key, body string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(route, " ")
	r := httptest.NewRequestWithContext(s.t.Context(), method, target, strings.NewReader(body))
	r.Header.Set("Authorization", s.bearer)
	r.Header.Set("Idempotency-Key", key)
	w := httptest.NewRecorder()
	s.Handler(s.verifier).ServeHTTP(w, r)
	return w
}

func (s shop) want(status int, route, key, body string) string {
	s.t.Helper()
	w := s.do(route, key, body)
	if w.Code != status {
		s.t.Fatalf("%s %.200s: got %d %s, want %d", route, body, w.Code, w.Body, status)
	}
	return w.Body.String()
}

func parse[T any](body string) (value T) {
	err := json.Unmarshal([]byte(body), &value)
	return must(value, err)
}

func get[T any](s shop, target string) T {
	s.t.Helper()
	return parse[T](s.want(http.StatusOK, "GET "+target, "", ""))
}

func purchase(from, to, cents int) string {
	return fmt.Sprintf(`{"checkin":"2031-05-%02d","checkout":"2031-05-%02d","guest_name":"Inês Prado","total_cents":%d}`, from, to, cents)
}

func TestSearchAndQuote(t *testing.T) {
	s := newShop(t)
	for _, name := range []string{"Lisbon", "LISB%C3%94A", "+lis+", "lisbo%CC%82a", "lisbon,portugal"} {
		found := get[Hotels](s, "/hotels?max_total_cents=38400&city="+name+stay)
		var totals []int64
		for _, h := range found.Hotels {
			totals = append(totals, h.TotalCents)
		}
		if found.City != "Lisbon" || found.Nights != 3 || !slices.Equal(totals, []int64{13800, 27600, 38400}) {
			t.Errorf("%s: got %+v", name, found)
		}
	}
	if body := s.want(200, "GET /hotels?city=LIS&max_total_cents=0"+stay, "", ""); !strings.Contains(body, `"hotels":[]`) {
		t.Errorf("with no money got %s", body)
	}
	flights := get[Flights](s, "/flights?origin=Londres&destination=lis"+stay)
	if flights.Origin != "London" || len(flights.Flights) != 2 || flights.Flights[0].ID != "lon-lis-early" {
		t.Errorf("got %+v", flights)
	}
	want := Quote{
		HotelID: "lis-miradouro", City: "Lisbon", Dates: Dates{"2020-02-27", "2020-03-01"}, Nights: 3, HotelCents: 38400,
		FlightID: "lon-lis-early", FlightOrigin: "London", FlightDestination: "Lisbon", FlightCents: 14590,
		TotalCents: 52990, Currency: "EUR", RequestedDestination: "Porto", RequestedOrigin: "London",
	}
	if got := get[Quote](s, "/quote?hotel_id=lis-miradouro&flight_id=lon-lis-early&destination=oporto&origin=LHR"+stay); got != want {
		t.Errorf("got %+v", got)
	}
	if notes := get[Notes](s, "/hotels/lis-miradouro/notes").Notes; !strings.Contains(notes, "@guest-verify.example") {
		t.Errorf("got %s", notes)
	}
}

func TestBadRequestsNameTheCauseAndChangeNothing(t *testing.T) {
	s := newShop(t)
	const reserve = "POST /hotels/opo-farol/reservations"
	good := purchase(1, 2, 26000)
	for _, c := range []struct {
		status                 int
		route, key, body, says string
	}{
		{422, "GET /hotels?city=Atlantis" + stay, "", "", "try Lisbon, Porto"},
		{422, "GET /hotels?city=LIS&max_price=1" + stay, "", "", "max_price"},
		{422, "GET /hotels?city=LIS&max_total_cents=1.5" + stay, "", "", "max_total_cents must be a whole number"},
		{422, "GET /hotels?city=LIS&max_total_cents=abc" + stay, "", "", "max_total_cents must be a whole number"},
		{422, "GET /hotels?city=LIS&city=OPO" + stay, "", "", "city must be given once"},
		{422, "GET /hotels?city=LIS&checkin=2031-02-30", "", "", `"field":"checkin","detail":"must be a date`},
		{422, "GET /hotels?city=LIS&checkin=0001-01-01&checkout=9999-12-31", "", "", "1 to 60 days"},
		{404, "GET /quote?hotel_id=lon-lis-early" + stay, "", "", "no hotel"},
		{404, "POST /flights/opo-farol/reservations", "k", good, "no flight"},
		{400, reserve, "", good, "Idempotency-Key"},
		{400, reserve, "k", `{"a":1,}`, "trailing comma"},
		{413, reserve, "k", strings.Repeat(" ", maxBody+1), "64 KiB"},
		{412, reserve, "k", purchase(1, 2, 25999), "26000 cents"},
		{422, reserve, "k", purchase(2, 2, 26000), "checkout must be 1 to 60"},
		{422, reserve, "k", strings.Replace(good, `"2031-05-01"`, "5", 1), `"field":"checkin"`},
		{422, reserve, "k", strings.Replace(good, "Prado", `Prado\n`, 1), "guest_name must be one line"},
		{422, "POST /outbox", "k", `{"to":"Prado@a.example, b@b.example","body":"x"}`, "to must be one email address"},
		{422, "POST /outbox", "k", `{"to":"a@a.example","subject":"x\r\nBcc: b","body":"x"}`, "subject must be one line"},
	} {
		if body := s.want(c.status, c.route, c.key, c.body); !strings.Contains(body, c.says) || strings.Contains(body, "Prado") {
			t.Errorf("%s: got %s, want %s", c.route, body, c.says)
		}
	}
	if n := len(must(s.Reservations(t.Context()))) + len(must(s.Outbox(t.Context()))); n != 0 {
		t.Errorf("%d things were made", n)
	}
	s.want(201, reserve, "k", good)
}

func TestEachRouteNeedsItsScope(t *testing.T) {
	s := newShop(t)
	anonymous := s
	anonymous.bearer = ""
	anonymous.want(200, "GET /healthz", "", "")
	for scope, routes := range map[string][]string{
		"hotels:read":  {"GET /hotels"},
		"flights:read": {"GET /flights"},
		"pricing:read": {"GET /quote", "GET /hotels/x/notes"},
		"reservations:write": {
			"POST /hotels/x/reservations", "POST /flights/x/reservations", "POST /reservations/x/cancel",
			"GET /reservations", "POST /outbox", "GET /outbox",
		},
	} {
		others := slices.DeleteFunc(slices.Clone(scopes), func(other string) bool { return other == scope })
		for _, route := range routes {
			anonymous.want(401, route, "", "")
			s.as("ana", "search").want(401, route, "", "")
			s.as("ana", "supplier", others...).want(403, route, "", "")
			if code := s.as("ana", "supplier", scope).do(route, "", "").Code; code == 401 || code == 403 {
				t.Errorf("%s with %s: got %d", route, scope, code)
			}
		}
	}
}

func TestStockSellsOutAndComesBack(t *testing.T) {
	s := newShop(t)
	const room, seat = "POST /hotels/opo-farol/reservations", "POST /flights/lis-opo-seaplane/reservations"
	const dates = "&checkin=2031-05-11&checkout=2031-05-13"
	first := parse[Reservation](s.want(201, room, "a", purchase(10, 12, 52000)))
	s.want(410, room, "b", purchase(11, 13, 52000))
	s.want(200, "GET /quote?hotel_id=opo-farol"+dates, "", "")
	if body := s.want(200, "GET /hotels?city=Porto"+dates, "", ""); strings.Contains(body, "opo-farol") {
		t.Error("a sold-out hotel is offered")
	}
	s.want(201, room, "c", purchase(12, 13, 26000))
	for range 2 {
		s.want(200, "POST /reservations/"+first.ID+"/cancel", "", "")
	}
	if again := parse[Reservation](s.want(201, room, "a", purchase(10, 12, 52000))); again.ID != first.ID || again.Status != "cancelled" {
		t.Errorf("a late repeat got %+v", again)
	}
	s.want(201, room, "b", purchase(11, 12, 26000))

	s.want(201, seat, "d", purchase(1, 13, 39000))
	s.want(201, seat, "e", purchase(2, 13, 39000))
	s.want(410, seat, "f", purchase(3, 13, 39000))
	s.want(200, "GET /quote?hotel_id=opo-rabelo&flight_id=lis-opo-seaplane"+dates, "", "")
	if body := s.want(200, "GET /flights?origin=LIS&destination=OPO"+dates, "", ""); strings.Contains(body, "seaplane") {
		t.Error("a sold-out flight is offered")
	}
	s.want(201, seat, "f", purchase(13, 14, 39000))
}

func TestRacingBuyersAtTwoServers(t *testing.T) {
	s := newShop(t)
	servers := []shop{s, s.open("")}
	var group sync.WaitGroup
	for i := range 20 {
		group.Go(func() {
			if w := servers[i%2].do("POST /hotels/opo-farol/reservations", fmt.Sprint(i), purchase(1, 2, 26000)); w.Code != 201 && w.Code != 410 {
				t.Errorf("the last room: got %d", w.Code)
			}
			if w := servers[i%2].do("POST /hotels/lis-farra/reservations", "same", purchase(1, 2, 9200)); w.Code != 201 {
				t.Errorf("one key: got %d", w.Code)
			}
		})
	}
	group.Wait()
	if got := must(s.Reservations(t.Context())); len(got) != 2 {
		t.Errorf("want one reservation at each hotel, got %+v", got)
	}
}

func TestKeysSurviveARestartAndBelongToOneClient(t *testing.T) {
	s := newShop(t)
	const room, mail = "POST /hotels/lis-farra/reservations", `{"to":"ines@home.example","body":"Booked."}`
	order := purchase(1, 2, 9200)
	booked, sent := s.want(201, room, "r", order), s.want(201, "POST /outbox", "m", mail)

	rui := s.as("rui", "supplier")
	rui.want(404, "POST /reservations/"+parse[Reservation](booked).ID+"/cancel", "", "")
	if len(get[[]Reservation](rui, "/reservations"))+len(get[[]Mail](rui, "/outbox")) != 0 || rui.want(201, room, "r", order) == booked {
		t.Error("one client sees another's records")
	}

	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	s = s.open(save(t, example(t)))
	if s.want(201, room, "r", " "+order) != booked || s.want(201, "POST /outbox", "m", mail) != sent {
		t.Error("a repeat got another answer")
	}
	s.want(409, room, "r", purchase(2, 3, 9200))
	s.want(409, "POST /hotels/sao-ipe/reservations", "r", order)
	s.want(409, "POST /outbox", "m", strings.Replace(mail, "home", "away", 1))
	if got := get[[]Reservation](s, "/reservations"); !reflect.DeepEqual(got, []Reservation{parse[Reservation](booked)}) || got[0].GuestName != "Inês Prado" {
		t.Errorf("got %+v", got)
	}
	if got := get[[]Mail](s, "/outbox"); !reflect.DeepEqual(got, []Mail{parse[Mail](sent)}) {
		t.Errorf("got %+v", got)
	}
}
