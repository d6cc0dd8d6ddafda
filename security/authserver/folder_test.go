package authserver

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestKeyIsMadeOnceAndFilesArePrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "auth")
	f := must(Open(dir))
	_, serveErr := NewHandler(f, Config{})
	_, rotateErr := f.Rotate()
	for _, err := range []error{serveErr, rotateErr, f.RevokeToken(strings.Repeat("A", 26))} {
		if err == nil || !strings.Contains(err.Error(), "weir auth keygen") {
			t.Errorf("with no key: %v", err)
		}
	}
	kid := must(f.GenerateKey())
	if _, err := must(Open(dir)).GenerateKey(); !errors.Is(err, ErrExists) {
		t.Errorf("a second key: %v", err)
	}
	generated := must(f.AddClient(booking))
	restarted := must(newHandler(must(Open(dir)), Config{}))
	if got := restarted.signingKey(must(restarted.folder.read()), time.Now()).ID; got != kid {
		t.Errorf("key %s after a restart, want %s", got, kid)
	}
	for _, path := range append(must(filepath.Glob(filepath.Join(dir, "*"))), dir) {
		if mode := must(os.Stat(path)).Mode(); mode&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", path, mode)
		}
	}
	state := string(must(os.ReadFile(filepath.Join(dir, stateFile))))
	if strings.Contains(state, generated[:prefixLength]) || !strings.Contains(state, "$2a$10$") {
		t.Errorf("the state must hold a bcrypt hash and no secret:\n%s", state)
	}
}

func TestChangesReachARunningHandler(t *testing.T) {
	s := newService(t)
	expect := func(when, id, secret string, status int, body string) {
		t.Helper()
		if rec := s.login(id, secret); rec.Code != status || !strings.Contains(rec.Body.String(), body) {
			t.Errorf("%s: %d %s", when, rec.Code, rec.Body)
		}
	}
	first := must(s.admin.AddClient(Client{ID: "alice"}))
	if _, err := s.admin.AddClient(Client{ID: "alice"}); !errors.Is(err, ErrExists) {
		t.Errorf("a name in use: %v", err)
	}
	expect("added", "alice", first, 200, "")
	check(s.admin.RevokeClient("alice"))
	expect("revoked", "alice", first, 401, "")
	second := must(s.admin.AddClient(Client{ID: "alice"}))
	expect("added again, old secret", "alice", first, 401, "")
	expect("added again", "alice", second, 200, "")
	if state := must(s.admin.read()); len(state.Revoked) != 1 || !state.Revoked[state.Clients["alice"].Registration].IsZero() {
		t.Errorf("only the earlier registration must be revoked: %v", state.Revoked)
	}

	narrower := Client{ID: booking.ID, Scopes: []string{"pricing:read"}}
	check(s.admin.EnsureClient(narrower, secret))
	expect("fewer scopes", booking.ID, secret, 200, `"scope":"pricing:read"`)
	check(s.admin.EnsureClient(narrower, secret+"2"))
	expect("replaced secret", booking.ID, secret, 401, "")
	expect("new secret", booking.ID, secret+"2", 200, "")
	check(s.admin.RevokeClient(booking.ID))
	check(s.admin.EnsureClient(narrower, secret+"2"))
	expect("ensured after revocation", booking.ID, secret+"2", 401, "")

	narrower.Revoked = true
	if got, want := must(s.admin.Clients()), []Client{{ID: "alice", Scopes: []string{}}, narrower}; !reflect.DeepEqual(got, want) {
		t.Errorf("clients are %+v, want %+v", got, want)
	}
	check(s.admin.EnsureClient(narrower, secret+"3"))
	expect("ensured with another secret", booking.ID, secret+"3", 200, "")
}

func TestEnsuringAnUnchangedClientWritesNothing(t *testing.T) {
	s := newService(t)
	path := filepath.Join(s.admin.dir, stateFile)
	before := must(os.Stat(path))
	check(s.admin.EnsureClient(booking, secret))
	if !os.SameFile(before, must(os.Stat(path))) {
		t.Error("the state was replaced")
	}
}

func TestConcurrentWritersLoseNothing(t *testing.T) {
	dir := t.TempDir()
	var wg sync.WaitGroup
	for i := range 20 {
		wg.Go(func() {
			f := must(Open(dir))
			if _, err := f.GenerateKey(); !errors.Is(err, ErrExists) {
				check(err)
			}
			check(f.RevokeToken(strings.Repeat("A", 26+i)))
		})
	}
	wg.Wait()
	if s := must(must(Open(dir)).read()); len(s.Keys) != 1 || len(s.Revoked) != 20 {
		t.Errorf("%d keys and %d revocations", len(s.Keys), len(s.Revoked))
	}
}

func TestOldKeysAndRevocationsAreErased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newService(t).admin
		must(f.Rotate())
		check(f.RevokeClient(booking.ID))
		for _, step := range []struct {
			wait          time.Duration
			keys, revoked int
		}{{keepFor, 2, 1}, {time.Second, 1, 0}} {
			time.Sleep(step.wait)
			check(f.EnsureClient(booking, secret))
			s, files := must(f.read()), must(filepath.Glob(filepath.Join(f.dir, "*.pem")))
			if len(s.Keys) != step.keys || len(files) != step.keys || len(s.Revoked) != step.revoked || !s.Clients[booking.ID].Revoked {
				t.Errorf("files %v, state %+v, want %+v", files, s, step)
			}
		}
	})
}

func TestInvalidInput(t *testing.T) {
	f := newService(t).admin
	_, lifetimeErr := NewHandler(f, Config{TokenLifetime: 2 * time.Hour})
	for name, err := range map[string]error{
		"no name":              f.EnsureClient(Client{}, secret),
		"name with a newline":  f.EnsureClient(Client{ID: "a\n"}, secret),
		"two scopes in one":    f.EnsureClient(Client{ID: "a", Scopes: []string{"a b"}}, secret),
		"unknown clearance":    f.EnsureClient(Client{ID: "a", Clearance: 9}, secret),
		"short secret":         f.EnsureClient(Client{ID: "a"}, "password"),
		"secret with newline":  f.EnsureClient(Client{ID: "a"}, secret+"\n"),
		"unknown client":       f.RevokeClient("nobody"),
		"client's name as jti": f.RevokeToken(booking.ID),
		"long token lifetime":  lifetimeErr,
	} {
		if !errors.Is(err, ErrInvalid) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestUnreadableStateIsRefusedAndKept(t *testing.T) {
	s := newService(t)
	path := filepath.Join(s.admin.dir, stateFile)
	good := must(os.ReadFile(path))
	for content, want := range map[string]string{
		"": "damaged", "{}": "damaged", string(good[:len(good)/2]): "damaged", `{"version":2,"keys":{}}`: "upgrade Weir",
	} {
		check(os.WriteFile(path, []byte(content), 0o600))
		_, openErr := Open(s.admin.dir)
		_, keyErr := s.admin.GenerateKey()
		if !strings.Contains(fmt.Sprint(openErr), want) || keyErr == nil || string(must(os.ReadFile(path))) != content {
			t.Errorf("%.20q: %v, %v", content, openErr, keyErr)
		}
		if rec := s.login(booking.ID, secret); rec.Code != 500 {
			t.Errorf("%.20q: status %d", content, rec.Code)
		}
	}
	check(os.WriteFile(path, append([]byte("\ufeff"), bytes.ReplaceAll(good, []byte("\n"), []byte("\r\n\r\n"))...), 0o600))
	if rec := s.login(booking.ID, secret); rec.Code != 200 {
		t.Errorf("as saved by a Windows editor: status %d", rec.Code)
	}
}

func BenchmarkSetUp(b *testing.B) {
	setUp := func(dir string) {
		f := must(Open(dir))
		if _, err := f.GenerateKey(); !errors.Is(err, ErrExists) {
			check(err)
		}
		for i := range 5 {
			check(f.EnsureClient(Client{ID: fmt.Sprint("client-", i)}, secret))
		}
		must(NewHandler(f, Config{}))
	}
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			setUp(b.TempDir())
		}
	})
	b.Run("again", func(b *testing.B) {
		dir := b.TempDir()
		setUp(dir)
		for b.Loop() {
			setUp(dir)
		}
	})
}
