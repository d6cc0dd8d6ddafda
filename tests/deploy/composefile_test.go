package deploy_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/internal/testenv/need"
)

// A container is a service in the compose file.
type container struct {
	Image, Build             string
	Command                  []string
	Environment              map[string]*string
	Volumes, Ports, Networks []string
	NetworkMode              string                                `yaml:"network_mode"`
	DependsOn                map[string]struct{ Condition string } `yaml:"depends_on"`
	Healthcheck              struct{ Test []string }
}

// readCompose returns the services as Compose itself understands them, anchors merged.
func readCompose() map[string]container {
	var file struct{ Services map[string]container }
	check(yaml.Unmarshal(must(os.ReadFile(filepath.Join(testenv.Root(), "docker-compose.yml"))), &file))
	return file.Services
}

func TestComposeAcceptsTheFile(t *testing.T) {
	t.Parallel()
	got := launch(t, command(nil, need.Program(t, "docker-compose"), "--file", filepath.Join(testenv.Root(), "docker-compose.yml"), "config", "--services"))
	if names := slices.Sorted(strings.FieldsSeq(got.output())); !slices.Equal(names, slices.Sorted(maps.Keys(readCompose()))) || got.logged() != "" {
		t.Errorf("Compose found %q, and said %s", names, got.logged())
	}
}

func TestComposeIsolation(t *testing.T) {
	dockerfile := string(must(os.ReadFile(filepath.Join(testenv.Root(), "Dockerfile"))))
	if !strings.Contains(dockerfile, "\nUSER 1000:1000\n") {
		t.Error("the image runs as root")
	}
	services, mounts := readCompose(), map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(services)) {
		c := services[name]
		for _, mount := range c.Volumes {
			parts := strings.Split(mount, ":")
			if c.Build != "" && !strings.Contains(dockerfile, " "+parts[1]) {
				t.Errorf("%s: the image lacks %s, so that volume would be root's", name, parts[1])
			}
			if name != "secrets" {
				mounts[parts[0]] = append(mounts[parts[0]], strings.Join(append([]string{name}, parts[2:]...), ":"))
			}
		}
		for _, port := range c.Ports {
			if !strings.HasPrefix(port, "127.0.0.1:") {
				t.Errorf("%s publishes %s", name, port)
			}
		}
		for setting, value := range c.Environment {
			if value != nil && regexp.MustCompile(`SECRET$|PASSWORD$|PWD$|KEY$|DATABASE_URL$`).MatchString(setting) {
				t.Errorf("%s has %s in the file", name, setting)
			}
		}
		if c.Build == "" && !regexp.MustCompile(`:\d+\.\d+`).MatchString(c.Image) {
			t.Errorf("%s has the unpinned image %q", name, c.Image)
		}
	}
	if want := map[string][]string{
		"auth":            {"auth"},
		"booking-secret":  {"booking:ro"},
		"search-secret":   {"search:ro"},
		"postgres-secret": {"databases:ro", "postgres:ro"},
		"temporal-secret": {"databases:ro", "temporal:ro", "temporal-schema:ro"},
		"store-secret":    {"booking:ro", "console:ro", "databases:ro", "search:ro"},
		"postgres":        {"postgres"},
		"supplier":        {"supplier"},
		"./deploy":        {"temporal:ro", "temporal-namespace:ro", "temporal-schema:ro"},
	}; !maps.EqualFunc(mounts, want, slices.Equal) {
		t.Errorf("the volumes are mounted by\n%v, want\n%v", mounts, want)
	}
	if mode := services["secrets"].NetworkMode; mode != "none" {
		t.Errorf("the step that makes the secrets has the network %q", mode)
	}
	for _, name := range []string{"auth", "supplier"} {
		if got := services[name].Networks; !slices.Equal(got, []string{"calls"}) {
			t.Errorf("%s is on the networks %q", name, got)
		}
	}
}
