package mpitest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Network is two pretend machines: namespaces with a host name each, joined by one link and to nothing else. They have no
// name on the real machine, and end with the test's process at the latest.
type Network struct {
	t       *testing.T
	holders [2]string // the ids of the processes that keep them
}

var addresses = [2]string{"192.0.2.1", "192.0.2.2"}

// NewNetwork skips the test if it has no right to make namespaces.
func NewNetwork(t *testing.T) *Network {
	n := &Network{t: t}
	for i := range n.holders {
		n.holders[i] = hold(t)
	}
	n.run(0, "ip link add wire type veth peer name wire netns "+n.holders[1])
	for i, address := range addresses {
		n.run(i, fmt.Sprintf("hostname machine%d", i))
		n.run(i, "ip address add "+address+"/24 dev wire && ip link set wire up && ip link set lo up")
	}
	return n
}

func hold(t *testing.T) string {
	holder := exec.Command("cat")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS}
	input, err := holder.StdinPipe()
	if err == nil {
		err = holder.Start()
	}
	if errors.Is(err, os.ErrPermission) {
		t.Skip("no right to make a network namespace:", err)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(input.Close(), holder.Wait()) })
	return strconv.Itoa(holder.Process.Pid)
}

func (n *Network) enter(machine int) []string {
	return []string{"nsenter", "--target", n.holders[machine], "--net", "--uts"}
}

func (n *Network) run(machine int, script string) {
	output, err := Command(n.t, append(n.enter(machine), "sh", "-c", script)...).CombinedOutput()
	if err != nil && strings.Contains(string(output), "Operation not permitted") {
		n.t.Skipf("no right to set up a network namespace: %s", output)
	}
	if err != nil {
		n.t.Fatalf("%s: %v: %s", script, err, output)
	}
}

// Mpirun returns the start of a command line that puts a rank on each machine, with only TCP between them.
func (n *Network) Mpirun() []string {
	// This stands in for ssh. Its first argument is the host.
	agent := filepath.Join(sessionDir(n.t), "agent")
	script := "#!/bin/sh\nshift\nexec " + strings.Join(n.enter(1), " ") + ` sh -c "$*"` + "\n"
	if err := os.WriteFile(agent, []byte(script), 0o700); err != nil {
		n.t.Fatal(err)
	}
	return slices.Concat(n.enter(0), Mpirun(), strings.Fields(`--mca btl self,tcp --mca btl_tcp_if_include wire
		--mca oob_tcp_if_include wire --mca rtc ^hwloc --host `+strings.Join(addresses[:], ",")), []string{"--mca", "plm_rsh_agent", agent})
}

// Carried returns the bytes that have reached the second machine.
func (n *Network) Carried() (bytes int) {
	table, err := os.ReadFile("/proc/" + n.holders[1] + "/net/dev")
	if err == nil {
		_, row, _ := strings.Cut(string(table), "wire:")
		_, err = fmt.Sscan(row, &bytes)
	}
	if err != nil {
		n.t.Fatal(err)
	}
	return bytes
}
