//go:build unix

package deploy_test

import (
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/internal/testenv/need"
)

// An engine runs the compose file's services as processes. A service sees only
// the volumes that it mounts, and reaches only the hosts on its networks.
// The rig's Temporal stands in for Temporal's server, its schema step and its UI.
type engine struct {
	*testing.T
	services map[string]container
	replicas map[string]int
	// shell has the settings that the file passes on.
	shell map[string]string
	// answered is called when a service has answered a process, which has yet to hear it.
	answered func(from *process, service string, r *http.Request)

	// addresses says where the file's addresses are, but for those of Weir's HTTP services.
	addresses map[string]string
	// namespace replaces the file's, which the rig's server has already.
	namespace string

	volumes, pgBin string

	mu      sync.Mutex
	running map[string][]*process
	turn    int
}

func newEngine(t *testing.T) *engine {
	need.Program(t, "temporal")
	initdb := "initdb"
	if debian := must(filepath.Glob("/usr/lib/postgresql/*/bin/initdb")); len(debian) > 0 {
		initdb = debian[len(debian)-1]
	}
	e := &engine{T: t, services: readCompose(), pgBin: filepath.Dir(need.Program(t, initdb)), volumes: t.TempDir(), namespace: "compose", running: map[string][]*process{}}
	_, temporal := testenv.Temporal(t)
	e.addresses = map[string]string{"postgres:5432": freeAddress(), "temporal:7233": temporal}
	return e
}

// up starts a service after those that it depends on, and waits until it is healthy or done.
func (e *engine) up(name string) {
	c := e.services[name]
	if _, started := e.running[name]; started {
		return
	}
	for dependency := range c.DependsOn {
		e.up(dependency)
	}
	var all []*process
	switch {
	case name == "postgres":
		e.startPostgres(c)
	case name == "temporal" || name == "temporal-schema" || name == "temporal-ui":
	case name == "temporal-proxy":
		all = append(all, e.exec(name, nil, c.Command...))
		all[0].url()
	case c.Healthcheck.Test == nil:
		e.exec(name, nil, c.Command...).output()
	default:
		for range max(1, e.replicas[name]) {
			all = append(all, e.exec(name, nil, c.Command...))
		}
		for _, p := range all {
			path, ok := strings.CutPrefix(c.Healthcheck.Test[len(c.Healthcheck.Test)-1], "http://127.0.0.1:8080")
			eventually(e.T, name+" to be healthy", func() bool { return ok && send(p.url(), "GET "+path, "", "").code == http.StatusOK })
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.running[name] = all
}

// root returns a folder with a service's volumes in their places.
func (e *engine) root(c container) string {
	root := e.TempDir()
	for _, mount := range c.Volumes {
		parts := strings.Split(mount, ":")
		source := filepath.Join(e.volumes, parts[0])
		if strings.HasPrefix(parts[0], "./") {
			source = filepath.Join(testenv.Root(), parts[0])
		}
		check(os.MkdirAll(source, 0o700))
		check(os.MkdirAll(filepath.Dir(root+parts[1]), 0o700))
		check(os.Symlink(source, root+parts[1]))
	}
	e.Cleanup(func() { // The containers are read-only, except for their volumes.
		check(filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			inside := strings.TrimPrefix(path, root)
			if err == nil && entry.Type() != fs.ModeSymlink && inside != "" && inside != "/secrets" && c.Build != "" {
				e.Errorf("%q wrote %s, which is on no volume", c.Command, inside)
			}
			return err
		}))
	})
	return root
}

var hostPort = regexp.MustCompile(`[a-z][a-z-]*:\d+`)

// exec runs a command with a service's settings and volumes, as docker compose run does.
func (e *engine) exec(name string, env []string, argv ...string) *process {
	c := e.services[name]
	root, self := e.root(c), make(chan *process, 1)
	from := sync.OnceValue(func() *process { return <-self })
	translate := func(word string) string {
		if strings.HasPrefix(word, "/") {
			return root + word
		}
		if word == "0.0.0.0:7233" {
			return e.addresses[name+":7233"]
		}
		return hostPort.ReplaceAllStringFunc(strings.ReplaceAll(word, "0.0.0.0:8080", "127.0.0.1:0"), func(address string) string {
			host, _, _ := strings.Cut(address, ":")
			target, known := e.services[host]
			if known && c.NetworkMode != "none" && !slices.ContainsFunc(c.Networks, func(n string) bool { return slices.Contains(target.Networks, n) }) {
				e.Errorf("%s shares no network with %s", name, host)
			}
			if actual, ok := e.addresses[address]; ok {
				return actual
			} else if address == host+":8080" {
				return e.proxy(from, host)
			}
			if host != "localhost" {
				e.Fatalf("%s names %s, where nothing listens", name, address)
			}
			return address
		})
	}
	settings := []string{"WEIR_DATA_DIR=" + root + "/data"}
	for setting, value := range c.Environment {
		if setting == "TEMPORAL_NAMESPACE" {
			value = new(e.namespace)
		}
		if value != nil {
			settings = append(settings, setting+"="+translate(*value))
		} else if passed, ok := e.shell[setting]; ok {
			settings = append(settings, setting+"="+passed)
		}
	}
	var words []string
	if c.Build != "" {
		words = []string{testenv.Binary(e)}
	}
	for _, word := range argv {
		words = append(words, translate(word))
	}
	p := launch(e.T, command(append(settings, env...), words...))
	self <- p
	return p
}

// proxy returns an address that leads to each live replica of a service in turn.
func (e *engine) proxy(from func() *process, service string) string {
	s := newSite(e.T)
	s.handler.Store(new(http.Handler(&httputil.ReverseProxy{
		ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			if live := e.live(service); len(live) > 0 {
				e.mu.Lock()
				defer e.mu.Unlock()
				e.turn++
				r.SetURL(must(url.Parse(live[e.turn%len(live)].url())))
			}
		},
		ModifyResponse: func(resp *http.Response) error {
			e.answered(from(), service, resp.Request)
			return nil
		},
	})))
	return strings.TrimPrefix(s.URL, "http://")
}

func (e *engine) live(service string) []*process {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(e.running[service]), func(p *process) bool { return !p.alive() })
}

// startPostgres does what the image does: it makes a cluster that asks for passwords, and serves it.
func (e *engine) startPostgres(c container) {
	dir := must(os.MkdirTemp("", "weir-postgres-"))
	e.Cleanup(func() { _ = os.RemoveAll(dir) })
	check(os.WriteFile(dir+"/password", must(os.ReadFile(e.root(c)+*c.Environment["POSTGRES_PASSWORD_FILE"])), 0o644))
	attributes := new(syscall.SysProcAttr)
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root.
		nobody := must(user.Lookup("nobody"))
		uid, gid := must(strconv.Atoi(nobody.Uid)), must(strconv.Atoi(nobody.Gid))
		check(os.Chown(dir, uid, gid))
		attributes.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	tool := func(name string, args ...string) *exec.Cmd {
		cmd := command([]string{"PGDATA=" + dir + "/data"}, append([]string{filepath.Join(e.pgBin, name)}, args...)...)
		cmd.Dir, cmd.SysProcAttr = dir, attributes
		return cmd
	}
	launch(e.T, tool("initdb", "--username=postgres", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync")).output()
	host, port, _ := net.SplitHostPort(e.addresses["postgres:5432"])
	server := launch(e.T, tool(c.Command[0], append(c.Command[1:], "-h", host, "-p", port, "-k", "", "-c", "fsync=off")...))
	e.Cleanup(func() { _ = server.cmd.Process.Signal(syscall.SIGINT); <-server.done })
	server.awaitLog("ready to accept connections")
}
