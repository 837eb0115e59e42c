package e2e_test

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/spillway-reports/spillway/internal/devstack"
	"github.com/spillway-reports/spillway/internal/testenv"
)

// devCommand runs `spillway dev` in a process group of its own, as a shell would, with a directory for all its files.
func devCommand(t *testing.T, args ...string) *exec.Cmd {
	dir, err := os.MkdirTemp("", "spillway-test-")
	testenv.Check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	testenv.Check(t, os.Chmod(dir, 0o777)) // PostgreSQL may run as another user
	ctx, cancel := context.WithTimeout(t.Context(), 2*testenv.Patience)
	t.Cleanup(cancel)

	cmd := exec.CommandContext(ctx, filepath.Join(programs, "spillway"), append([]string{"dev"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + dir}, t.Output()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// processesIn counts those whose working directory is below dir. It sees none where there is no /proc.
func processesIn(dir string) (n int) {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, link := range links {
		if target, err := os.Readlink(link); err == nil && strings.HasPrefix(target, dir+"/") {
			n++
		}
	}
	return n
}

func expectNothingLeft(t *testing.T, dir string) {
	t.Helper()
	left, err := filepath.Glob(filepath.Join(dir, "spillway-*"))
	if n := processesIn(dir); err != nil || len(left) > 0 || n > 0 {
		t.Errorf("%d processes and %v are left (%v)", n, left, err)
	}
}

func TestTheDemoDoesWhatATenantDoesAndLeavesOnlyItsFile(t *testing.T) {
	t.Parallel()
	cmd := devCommand(t, "--demo")
	if os.Geteuid() == 0 { // every other test then covers root
		runAsNobody(t, cmd)
	}
	out, err := cmd.Output()
	testenv.Check(t, err)
	matches(t, string(out), `(?s)202: rep_.*succeeded.*\n   id,created_at,.*demo-orders.csv.*422 invalid_request.*91 days.*429 rate_limited`)
	file, err := os.ReadFile(filepath.Join(cmd.Dir, "demo-orders.csv"))
	equal(t, "the file has rows", err == nil && strings.Count(string(file), "\n") > 100, true)
	expectNothingLeft(t, cmd.Dir)
}

// runAsNobody copies the programs, since the source tree may be closed to that user.
func runAsNobody(t *testing.T, cmd *exec.Cmd) {
	versitygw, err := devstack.FindProgram("versitygw")
	testenv.Check(t, err)
	testenv.Check(t, exec.CommandContext(t.Context(), "cp", cmd.Path, versitygw, cmd.Dir).Run())
	cmd.Path, cmd.SysProcAttr.Credential = filepath.Join(cmd.Dir, "spillway"), &syscall.Credential{Uid: 65534, Gid: 65534}
}

func TestDevPrintsLinesThatWorkWhenPastedAndStopsOnCtrlC(t *testing.T) {
	t.Parallel()
	cmd := devCommand(t, "--source", testenv.Database(t, testenv.Postgres(t), sourceSQL), "--config", writeFile(t, datasetsYAML))
	stdout, err := cmd.StdoutPipe()
	testenv.Check(t, err)
	testenv.Check(t, cmd.Start())
	var script string
	for lines := bufio.NewScanner(stdout); lines.Scan() && !strings.HasPrefix(lines.Text(), "Ctrl-C"); {
		if strings.HasPrefix(lines.Text(), "  ") {
			script += lines.Text() + "\n"
		}
	}
	paste := exec.CommandContext(t.Context(), "sh", "-ec", script)
	paste.Dir, paste.Env = cmd.Dir, []string{"PATH=" + os.Getenv("PATH")}
	out, err := paste.Output()
	if err != nil || !strings.Contains(string(out), firstHoursOf["acme"]) {
		t.Errorf("%s\ngave %v and %.3000s", script, err, out)
	}

	equal(t, "the servers can be seen", processesIn(cmd.Dir) >= 3, runtime.GOOS == "linux")
	testenv.Check(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGINT))
	testenv.Check(t, cmd.Wait())
	expectNothingLeft(t, cmd.Dir)
}

func TestCtrlCWhileDevIsStartingLeavesNothing(t *testing.T) {
	t.Parallel()
	cmd := devCommand(t)
	testenv.Check(t, cmd.Start())
	testenv.Eventually(t, testenv.Patience, "initdb is at work", func() bool {
		started, _ := filepath.Glob(filepath.Join(cmd.Dir, "spillway-postgres-*", "data"))
		return len(started) > 0
	})
	testenv.Check(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGINT))
	testenv.Check(t, cmd.Wait())
	expectNothingLeft(t, cmd.Dir)
}
