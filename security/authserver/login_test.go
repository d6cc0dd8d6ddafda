package authserver

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"

	"github.com/weir/weir/internal/seal"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
)

var providerKey = sync.OnceValue(func() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, keyBits)) })

// An office is a service whose provider says whatever a test wants. A real provider is tested in tests/console.
type office struct {
	*service
	t        *testing.T
	verifier *token.Verifier
	// idToken and userInfo add to the provider's claims, and a nil idToken leaves that token out.
	idToken, userInfo jwt.MapClaims
	refresh           string
	status            int
}

const pkceVerifier = "0123456789012345678901234567890123456789012"

func newOffice(t *testing.T) *office {
	o := &office{service: newService(t), t: t, refresh: "theirs", status: http.StatusOK, idToken: jwt.MapClaims{"groups": []string{"payments", "staff", "chess"}}}
	var provider *httptest.Server
	provider = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		claims := jwt.MapClaims{"sub": "booking-agent", "email": "fay@example.com"}
		switch r.URL.Path {
		case "/keys":
			writeJSON(w, http.StatusOK, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: &providerKey().PublicKey}}})
		case "/me":
			maps.Copy(claims, o.userInfo)
			writeJSON(w, http.StatusOK, claims)
		case "/token":
			answer := map[string]string{"access_token": "a", "token_type": "Bearer", "refresh_token": o.refresh}
			maps.Copy(claims, jwt.MapClaims{"iss": provider.URL, "aud": "weir", "exp": time.Now().Add(time.Hour).Unix(), "nonce": oauth2.S256ChallengeFromVerifier(pkceVerifier)})
			if maps.Copy(claims, o.idToken); o.idToken != nil {
				answer["id_token"] = must(jwt.NewWithClaims(jwt.SigningMethodRS256, claims).SignedString(providerKey()))
			}
			writeJSON(w, o.status, answer)
		default:
			at := provider.URL
			writeJSON(w, http.StatusOK, map[string]string{"issuer": at, "authorization_endpoint": at + "/auth", "token_endpoint": at + "/token", "jwks_uri": at + "/keys", "userinfo_endpoint": at + "/me"})
		}
	}))
	t.Cleanup(provider.Close)
	check(o.admin.SetProvider(Provider{Issuer: provider.URL, ClientID: "weir", ClientSecret: "hush"}))
	check(o.admin.SetGroup(Group{Name: "payments", Scopes: []string{"temporal:read"}, Roles: []string{"finance"}, Clearance: security.Private}))
	check(o.admin.SetGroup(Group{Name: "staff", Scopes: []string{token.ScopeDecide}}))
	server := httptest.NewServer(o.routes())
	t.Cleanup(server.Close)
	o.verifier = must(token.NewVerifier(t.Context(), token.VerifierConfig{AuthURL: server.URL}))
	return o
}

type tokens struct {
	Access  string `json:"access_token"`
	Refresh string `json:"refresh_token"`
	Why     string `json:"error_description"`
}

func (o *office) ask(status int, form url.Values) (got tokens) {
	o.t.Helper()
	rec := o.post(formType, form.Encode())
	if check(json.Unmarshal(rec.Body.Bytes(), &got)); rec.Code != status {
		o.t.Fatalf("got %d %s, want %d", rec.Code, rec.Body, status)
	}
	return got
}

func (o *office) signIn(status int) tokens {
	o.t.Helper()
	return o.ask(status, url.Values{"grant_type": {authorizationCode}, "code": {"c"}, "code_verifier": {pkceVerifier}, "redirect_uri": {"http://127.0.0.1/callback"}})
}

// renew refreshes a sign-in as if so much time had passed.
func (o *office) renew(status int, last tokens, later time.Duration) tokens {
	o.t.Helper()
	if s := must(o.admin.read()); later > 0 {
		l, _ := seal.Open[login](s.Provider.Key, last.Refresh)
		l.Started, l.Checked = l.Started.Add(-later), l.Checked.Add(-later)
		last.Refresh = must(seal.Close(s.Provider.Key, l))
	}
	return o.ask(status, url.Values{"grant_type": {refreshToken}, "refresh_token": {last.Refresh}})
}

func (o *office) caller(got tokens) token.Caller {
	return must(o.verifier.Verify(o.t.Context(), got.Access, ""))
}

func TestAPersonHasWhatTheirGroupsGive(t *testing.T) {
	o := newOffice(t)
	got := o.signIn(200)
	who := o.caller(got)
	if who.Subject != "user:booking-agent" || who.Name != "fay@example.com" || who.Clearance != security.Private ||
		!slices.Equal(who.Roles, []string{"finance"}) || !slices.Equal(who.Scopes, []string{"temporal:read", token.ScopeDecide}) {
		t.Errorf("the person is %+v", who)
	}
	if _, err := o.admin.AddClient(Client{ID: who.Subject}); !errors.Is(err, ErrInvalid) {
		t.Errorf("a client got a person's name: %v", err)
	}
	narrow := o.ask(200, url.Values{"grant_type": {refreshToken}, "refresh_token": {got.Refresh}, "scope": {"search:invoke temporal:read"}})
	if scopes := o.caller(narrow).Scopes; !slices.Equal(scopes, []string{"temporal:read"}) {
		t.Errorf("asking for an agent's scope gave %q", scopes)
	}
	if _, err := o.verifier.Grant(t.Context(), narrow.Access, token.Decision{Run: "r", Approval: "a"}); err == nil {
		t.Error("a token without the scope got a grant")
	}
	if strings.Contains(o.log.String(), got.Refresh) || strings.Contains(o.log.String(), "hush") {
		t.Errorf("the log has a secret: %s", &o.log)
	}
}

func TestNothingOutlastsTheProvidersWordByFiveMinutes(t *testing.T) {
	o := newOffice(t)
	first := o.signIn(200)
	o.idToken["groups"] = "staff"

	cached, d := o.renew(200, first, 2*time.Minute), token.Decision{Run: "r", Approval: "a", Approve: true}
	signer := must(o.verifier.VerifyGrant(t.Context(), must(o.verifier.Grant(t.Context(), cached.Access, d)), d))
	for _, who := range []token.Caller{o.caller(cached), signer} {
		if who.Subject != "user:booking-agent" || len(who.Roles) != 1 || time.Until(who.Expires) > 3*time.Minute {
			t.Errorf("two minutes on, the person is %+v", who)
		}
	}
	if who := o.caller(o.renew(200, first, 3*time.Minute)); len(who.Roles) != 0 || who.Clearance != security.Public {
		t.Errorf("after leaving the group, the person is %+v", who)
	}
	o.idToken, o.userInfo = nil, jwt.MapClaims{"groups": []string{"payments"}}
	if who := o.caller(o.renew(200, first, 3*time.Minute)); len(who.Roles) != 1 {
		t.Errorf("with only UserInfo, the person is %+v", who)
	}
}

func TestASignInEnds(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*office, *tokens)
		later  time.Duration
		status int
	}{
		"after twelve hours":      {func(*office, *tokens) {}, loginLifetime + time.Second, 400},
		"with its last group":     {func(o *office, _ *tokens) { o.idToken = jwt.MapClaims{} }, maxStale, 400},
		"if the provider says so": {func(o *office, _ *tokens) { o.status = 400 }, maxStale, 400},
		"for another person":      {func(o *office, _ *tokens) { o.idToken["sub"] = "gus" }, maxStale, 400},
		"for another's UserInfo": {func(o *office, _ *tokens) {
			o.idToken, o.userInfo = nil, jwt.MapClaims{"sub": "gus", "groups": "staff"}
		}, maxStale, 400},
		"if it is changed":      {func(_ *office, got *tokens) { got.Refresh = got.Refresh[4:] }, 0, 400},
		"without the provider":  {func(o *office, _ *tokens) { check(o.admin.RemoveProvider()) }, 0, 400},
		"but not in an outage":  {func(o *office, _ *tokens) { o.status = 502 }, maxStale, 503},
		"with no refresh token": {func(o *office, got *tokens) { o.refresh = ""; *got = o.renew(200, o.signIn(200), 4*time.Minute) }, time.Minute, 400},
		"when it is revoked": {func(o *office, got *tokens) {
			l, _ := seal.Open[login](must(o.admin.read()).Provider.Key, got.Refresh)
			check(o.admin.RevokeToken(l.ID))
			if _, err := o.verifier.Grant(o.t.Context(), got.Access, token.Decision{Run: "r", Approval: "a"}); err == nil {
				o.t.Error("it still gets a grant")
			}
		}, 0, 400},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := newOffice(t)
			got := o.signIn(200)
			c.change(o, &got)
			o.renew(c.status, got, c.later)
		})
	}
}

func TestAnIDTokenMustFit(t *testing.T) {
	o := newOffice(t)
	for why, claims := range map[string]jwt.MapClaims{
		"nonce":              {"nonce": "another"},
		"audience":           {"aud": "another"},
		"other audiences":    {"aud": []string{"weir", "another"}},
		"different provider": {"iss": "https://other.example"},
		"expired":            {"exp": 1},
		"subject":            {"sub": "gus (fay@example.com)"},
		"not a list":         {"groups": 1},
		"none of your":       {"groups": "chess"},
		"malformed":          nil,
	} {
		if o.idToken = claims; !strings.Contains(o.signIn(400).Why, why) {
			t.Errorf("with %v the refusal is %q", claims, o.signIn(400).Why)
		}
	}
	o.idToken = jwt.MapClaims{"groups": "staff", "email": "a) booking-agent (\u202e"}
	if name := o.caller(o.signIn(200)).Name; name != "" {
		t.Errorf("the name %q is shown", name)
	}
}

func TestAGraphsTokenBuysOnlyThatGraphsGrants(t *testing.T) {
	o := newOffice(t)
	got := o.ask(200, url.Values{"grant_type": {refreshToken}, "refresh_token": {o.signIn(200).Refresh}, "audience": {"shop"}})
	in := func(graph string) token.Decision { return token.Decision{Run: "r", Approval: "a", Graph: graph} }
	for _, graph := range []string{"", "bank"} {
		if _, err := o.verifier.Grant(t.Context(), got.Access, in(graph)); err == nil {
			t.Errorf("it got a grant for the graph %q", graph)
		}
	}
	grant := must(o.verifier.Grant(t.Context(), got.Access, in("shop")))
	for graph, valid := range map[string]bool{"shop": true, "bank": false, "": false} {
		if _, err := o.verifier.VerifyGrant(t.Context(), grant, in(graph)); (err == nil) != valid {
			t.Errorf("in the graph %q: %v", graph, err)
		}
	}
}

func TestMistakesInSettingUpSignIn(t *testing.T) {
	f := must(Open(t.TempDir()))
	for i, err := range []error{
		f.SetProvider(Provider{Issuer: "http://id.example.com", ClientID: "a", ClientSecret: "b"}),
		f.SetProvider(Provider{Issuer: "id.example.com", ClientID: "a", ClientSecret: "b"}),
		f.SetProvider(Provider{Issuer: "https://id.example.com", ClientID: "a"}),
		f.SetGroup(Group{Name: "staff\r"}),
		f.SetGroup(Group{Name: "staff", Roles: []string{"the boss"}}),
		f.RemoveGroup("staff"),
	} {
		if !errors.Is(err, ErrInvalid) {
			t.Errorf("mistake %d gave %v", i, err)
		}
	}
}
