//go:build unix

package mcpclient

import (
	"os"
	"os/exec"
	"syscall"
)

// isolate gives the child a process group, which also holds what a launcher such
// as npx starts, and which Ctrl-C does not reach while the worker finishes its calls.
func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(cmd.SysProcAttr)
}

func kill(p *os.Process) {
	_ = syscall.Kill(-p.Pid, syscall.SIGKILL) // The group may be empty by now.
	_ = p.Kill()                              // Or its leader may have left it.
}
