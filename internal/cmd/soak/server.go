//go:build linux

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// Both are small enough for the clients to run into them.
	maxQueue     = clients - 8
	maxBodyBytes = 64 << 10

	token = "soak"
)

// server is a scoria process, with a clock that stands still while the process does.
type server struct {
	process *exec.Cmd
	url     string

	clock  sync.Mutex // held while the process is stopped
	origin time.Time
}

func startServer(ctx context.Context, o options) (*server, error) {
	s := &server{origin: time.Now()}
	s.process = exec.CommandContext(ctx, o.scoria, append([]string{"serve", "--model", o.model, "--listen", "127.0.0.1:0",
		"--max-queue", strconv.Itoa(maxQueue), "--max-body-bytes", strconv.Itoa(maxBodyBytes)}, o.serverFlags...)...)
	s.process.Env = append(os.Environ(), "SCORIA_SERVE_TOKEN="+token)
	pipe, err := s.process.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := s.process.Start(); err != nil {
		return nil, err
	}
	for log := bufio.NewReader(io.TeeReader(pipe, os.Stderr)); ; {
		line, err := log.ReadString('\n')
		if err != nil {
			return nil, errors.Join(errors.New("the server ended before it listened"), s.process.Wait())
		}
		if _, url, found := strings.Cut(line, "msg=listening url="); found {
			s.url = strings.TrimSpace(url)
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return s, nil
		}
	}
}

// now waits while the process is stopped.
func (s *server) now() time.Duration {
	s.clock.Lock()
	defer s.clock.Unlock()
	return time.Since(s.origin)
}

// whileStopped gives f the whole machine. The server's queue stays as it is.
func (s *server) whileStopped(f func() error) error {
	s.clock.Lock()
	defer s.clock.Unlock()
	if err := s.process.Process.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	stopped := time.Now()
	err := f()
	s.origin = s.origin.Add(time.Since(stopped))
	return errors.Join(err, s.process.Process.Signal(syscall.SIGCONT))
}

// residentBytes sets apart the pages of mapped files, which are the program's code. The kernel drops those when it likes.
func (s *server) residentBytes() (own, files int64, err error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", s.process.Process.Pid))
	if err != nil {
		return 0, 0, err
	}
	var mapped, resident int64
	if _, err := fmt.Sscan(string(text), &mapped, &resident, &files); err != nil || resident == 0 {
		return 0, 0, errors.New("the server has ended")
	}
	page := int64(os.Getpagesize())
	return (resident - files) * page, files * page, nil
}

func (s *server) drain() error {
	if err := errors.Join(s.process.Process.Signal(syscall.SIGTERM), s.process.Wait()); err != nil {
		return fmt.Errorf("the server did not drain: %w", err)
	}
	return nil
}

func (s *server) kill() { _ = s.process.Process.Kill() } // it has usually ended already
