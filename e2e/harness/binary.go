// Package harness runs the built gateway as a process, with scripted backends
// and a load whose history tests can check.
package harness

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/turnout-gateway/turnout/internal/testenv"
)

var binary string

// Race reports whether the tests, and so the gateway, run under the race detector.
func Race() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// Main builds the gateway and runs the tests. Call it from TestMain. Under the
// race detector the gateway runs under it too. The flags go to go build.
func Main(m *testing.M, flags ...string) {
	dir, err := os.MkdirTemp("", "gateway-e2e")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "gateway")
	args := []string{"build", fmt.Sprint("-race=", Race()), "-buildvcs=false", "-ldflags=-s -w", "-o", binary}
	build := exec.Command("go", append(append(args, flags...), "github.com/turnout-gateway/turnout/cmd/gateway")...)
	if output, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("build the gateway: %v\n%s", err, output))
	}
	m.Run()
}

// Command prepares a run of the binary in dir. Of the GATEWAY_ and OTEL_
// variables it sees only those in env.
func Command(ctx context.Context, dir string, env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, binary, args...)
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "GATEWAY_") || strings.HasPrefix(entry, "OTEL_")
	})
	cmd.Dir, cmd.Env = dir, slices.Concat(inherited, []string{"GORACE=atexit_sleep_ms=0"}, env)
	return cmd
}

// Output is what a command left behind.
type Output struct {
	Stdout, Stderr string
	Status         int
}

// Run runs a command of the binary to its end.
func Run(t testing.TB, dir string, env []string, args ...string) Output {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*testenv.Patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := Command(ctx, dir, env, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		t.Fatalf("gateway %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return Output{Stdout: stdout.String(), Stderr: stderr.String(), Status: cmd.ProcessState.ExitCode()}
}

// WriteFile writes a file, and the folders above it.
func WriteFile(t testing.TB, path, content string) {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Dir(path), 0o750))
	Must(t, os.WriteFile(path, []byte(content), 0o600))
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
