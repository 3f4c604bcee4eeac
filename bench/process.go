package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// The proxy under test has one core to itself. Load and backend share the other.
const (
	proxyCore = "0"
	loadCore  = "1"
	bothCores = "0,1"
)

// process is a server that the benchmark started. It is stopped when its suite ends.
type process struct {
	cmd    *exec.Cmd
	log    string
	began  time.Time
	exited chan struct{}
	pids   []int
}

// build compiles a command of this module, once, and returns the binary's path.
func (b *bench) build(pkg string) (string, error) {
	if path, ok := b.built[pkg]; ok {
		return path, nil
	}
	path := filepath.Join(b.dir, filepath.Base(pkg))
	cmd := exec.CommandContext(b.ctx, "go", "build", "-o", path, "github.com/turnout-gateway/turnout/"+pkg)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", pkg, err, out)
	}
	b.built[pkg] = path
	return path, nil
}

// pinned returns a command that runs only on the given cores.
func (b *bench) pinned(cores string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.ctx, "taskset", append([]string{"-c", cores}, args...)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // nginx takes its workers along
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// serve starts cmd and waits until it listens at addr.
func (b *bench) serve(cmd *exec.Cmd, addr string) (*process, error) {
	log, err := os.CreateTemp(b.dir, "log-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	cmd.Stdout, cmd.Stderr = log, log
	began := time.Now()
	if err := errors.Join(raiseFileLimit(), cmd.Start()); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, log: log.Name(), began: began, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	b.running = append(b.running, p)
	return p, p.await(func() error {
		conn, err := (&net.Dialer{}).DialContext(b.ctx, "tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// await polls until ready succeeds, the process exits or a minute has passed.
func (p *process) await(ready func() error) error {
	deadline := time.After(time.Minute)
	for {
		err := ready()
		if err == nil {
			return nil
		}
		select {
		case <-time.After(3 * time.Millisecond):
			continue
		case <-p.exited:
		case <-deadline:
		}
		log, _ := os.ReadFile(p.log)
		return fmt.Errorf("%s is not ready: %w\n%s", p.cmd.Args[3], err, log)
	}
}

func (p *process) stop() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have exited
	select {
	case <-p.exited:
	case <-time.After(5 * time.Second):
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
}

// stopAll stops every server, the newest first.
func (b *bench) stopAll() {
	for i := len(b.running) - 1; i >= 0; i-- {
		b.running[i].stop()
	}
	b.running = nil
}

// raiseFileLimit gives children the hard limit, which Go otherwise keeps to itself.
func raiseFileLimit() error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return err
	}
	limit.Cur = limit.Max
	return syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
}

// freeAddr returns a loopback address that nothing listens on.
func freeAddr() string {
	l, err := (&net.ListenConfig{}).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		panic(fmt.Sprintf("no free port on loopback: %v", err))
	}
	defer func() { _ = l.Close() }()
	return l.Addr().String()
}

// folder makes a fresh scratch folder that holds the given files.
func (b *bench) folder(files map[string]string) (string, error) {
	dir, err := os.MkdirTemp(b.dir, "run-")
	for name, text := range files {
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)
		}
	}
	return dir, err
}

// startRedis starts a Redis without persistence and returns its address.
func (b *bench) startRedis(cores string) (*process, string, error) {
	addr := freeAddr()
	_, port, _ := net.SplitHostPort(addr)
	p, err := b.serve(b.pinned(cores, "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", b.dir), addr)
	return p, addr, err
}

// backendOptions shape the stand-in for an OpenAI-style server. The zero value
// answers every request at once with 900 bytes that report usage.
type backendOptions struct {
	answerBytes int
	delay       time.Duration
	// With events, each answer is a stream of that many, one per delay.
	events int
}

func (o backendOptions) answerSize() int { return cmp.Or(o.answerBytes, 900) }

// startBackend starts the stand-in on the load's core and returns its two addresses.
func (b *bench) startBackend(o backendOptions) (addrs [2]string, err error) {
	rig, err := b.build("bench/rig")
	if err != nil {
		return addrs, err
	}
	addrs = [2]string{freeAddr(), freeAddr()}
	_, err = b.serve(b.pinned(loadCore, rig, "backend", "-answer", strconv.Itoa(o.answerSize()),
		"-delay", o.delay.String(), "-events", strconv.Itoa(o.events), addrs[0], addrs[1]), addrs[1])
	return addrs, err
}
