package mcptool_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/graph/mcptool"
	"github.com/weir/weir/internal/adapter/mcpclient/fakeserver"
)

func dead(pid int) func() bool {
	return func() bool {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return err != nil || strings.Contains(string(stat), ") Z ")
	}
}

// stubborn starts a server that goes on after its input has ended.
func stubborn(t *testing.T, root string) *mcptool.Server {
	return connect(t, mcptool.Config{Command: fakeserver.Command(root), Env: map[string]string{"LINGER": "1"}})
}

func TestNoChildOutlivesClose(t *testing.T) {
	s := stubborn(t, t.TempDir())
	p := process(t, s, `{"helper":true}`)
	if dead(p.PID)() || dead(p.Helper)() {
		t.Fatalf("%+v did not start", p)
	}
	if err := s.Close(); err != nil || !dead(p.PID)() {
		t.Errorf("the server is alive after Close gave %v", err)
	}
	eventually(t, "the server's own child is dead", dead(p.Helper))
}

func TestNoChildOutlivesAKilledWorker(t *testing.T) {
	if root := os.Getenv("WORKER_ROOT"); root != "" {
		fmt.Println(process(t, stubborn(t, root), `{}`).PID)
		time.Sleep(time.Minute)
		return
	}
	worker := exec.Command(must(os.Executable()), "-test.run="+t.Name())
	worker.Env = append(os.Environ(), "WORKER_ROOT="+t.TempDir())
	out := must(worker.StdoutPipe())
	if err := worker.Start(); err != nil {
		t.Fatal(err)
	}
	var pid int
	_, err := fmt.Fscan(out, &pid)
	wasDead := dead(pid)()
	_ = worker.Process.Kill()
	_ = worker.Wait()
	if err != nil || wasDead {
		t.Fatal("the server did not start:", err)
	}
	eventually(t, "the server is dead", dead(pid))
}
