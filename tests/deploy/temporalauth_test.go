//go:build unix

package deploy_test

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.temporal.io/server/common/config"

	"github.com/weir/weir/internal/app/devserver"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/internal/testenv/need"
	"github.com/weir/weir/starter"
)

// withTemporalAuth returns the services as Compose merges them with deploy/temporal-auth.yml.
func withTemporalAuth(t *testing.T) map[string]container {
	root := testenv.Root()
	merged := decode[struct {
		Services map[string]struct {
			container
			Build       *struct{}
			Networks    map[string]*struct{}
			NetworkMode string                                `json:"network_mode"`
			DependsOn   map[string]struct{ Condition string } `json:"depends_on"`
			Volumes     []struct{ Source, Target string }
			Ports       []struct{ Published string }
		}
	}](launch(t, command(nil, need.Program(t, "docker-compose"),
		"-f", filepath.Join(root, "docker-compose.yml"), "-f", filepath.Join(root, "deploy", "temporal-auth.yml"), "config", "--format", "json")).output())
	services := map[string]container{}
	for name, s := range merged.Services {
		c := s.container
		c.Networks, c.NetworkMode, c.DependsOn = slices.Sorted(maps.Keys(s.Networks)), s.NetworkMode, s.DependsOn
		if s.Build != nil {
			c.Build = "."
		}
		for _, v := range s.Volumes {
			c.Volumes = append(c.Volumes, strings.Replace(v.Source, root, ".", 1)+":"+v.Target)
		}
		for _, p := range s.Ports {
			c.Ports = append(c.Ports, p.Published)
		}
		services[name] = c
	}
	return services
}

// Temporal's own loader reads the settings, as its image would.
func TestTemporalTakesTheAuthSettings(t *testing.T) {
	for name, value := range withTemporalAuth(t)["temporal"].Environment {
		t.Setenv(name, *value)
	}
	got := must(config.Load(config.WithEmbedded()))
	_, inner := got.Services["internal-frontend"]
	if a := got.Global.Authorization; a.Authorizer != "default" || a.ClaimMapper != "default" || !a.JWTKeyProvider.HasSourceURIsConfigured() || !inner {
		t.Errorf("Temporal reads %+v, and the services %v", a, got.Services)
	}
}

func TestComposeWithTemporalAuth(t *testing.T) {
	t.Parallel()
	e := newEngine(t)
	e.services, e.namespace, e.answered = withTemporalAuth(t), "default", func(*process, string, *http.Request) {}
	for name, c := range e.services {
		inside := slices.Contains([]string{"auth", "postgres"}, name) || strings.HasPrefix(name, "temporal")
		if slices.Contains(c.Networks, "temporal") && !inside || name == "temporal" && (len(c.Networks) != 1 || c.Ports != nil) {
			t.Errorf("%s opens Temporal's unchecked ports: it is on %q, and publishes %q", name, c.Networks, c.Ports)
		}
	}
	e.up("auth")
	keys := strings.Replace(*e.services["temporal"].Environment["TEMPORAL_JWT_KEY_SOURCE1"], "http://auth:8080", e.live("auth")[0].url(), 1)
	server := must(devserver.Start(t.Context(), devserver.Config{Dir: t.TempDir(), KeysURL: keys}))
	t.Cleanup(func() { _ = server.Close() })
	proxy := freeAddress()
	e.addresses["temporal:7233"], e.addresses["temporal:7236"] = server.Address, server.InnerAddress
	e.addresses["temporal-ui:8080"], e.addresses["temporal-proxy:7233"] = strings.TrimPrefix(server.UIURL, "http://"), proxy
	for name := range e.services {
		e.up(name)
	}

	id := e.exec("console", nil, "start", "booking", "--input", string(must(os.ReadFile(filepath.Join(testenv.Root(), "examples", "porto.json"))))).output()
	var approvals []starter.Approval
	eventually(t, "the reservation to wait", func() bool {
		approvals = decode[[]starter.Approval](e.exec("console", nil, "approvals", "--json").output())
		return len(approvals) > 0
	})
	secret := e.exec("auth", nil, "auth", "client", "add", "on-call", "--scope", "approvals:decide", "--scope", "temporal:read", "--clearance", "user_identity").output()
	onCall := []string{"WEIR_CLIENT_ID=on-call", "WEIR_CLIENT_SECRET=" + secret}
	e.exec("console", onCall, "approve", approvals[0].ID).output()
	if run := decode[starter.Run](e.exec("console", nil, "show", id, "--wait", "--json").output()); run.Status != starter.Completed {
		t.Fatalf("the trip ended as %+v", run)
	}

	stranger := launch(t, command(nil, "temporal", "workflow", "describe", "--address", proxy, "--workflow-id", id))
	if stranger.status() == 0 || !strings.Contains(stranger.logged(), "unauthorized") {
		t.Errorf("with no token, Temporal's CLI says %s", stranger.logged())
	}
	ui, page := e.live("temporal-proxy")[0].url(), "GET /api/v1/namespaces/default/workflows/"+id
	with, without := send(ui, page, e.exec("console", onCall, "auth", "token", "temporal").output(), ""), send(ui, page, "", "")
	if with.code != http.StatusOK || without.code != http.StatusUnauthorized {
		t.Errorf("the UI answers %d with a token, and %d with none", with.code, without.code)
	}
}
