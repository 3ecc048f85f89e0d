package freeport

import (
	"context"
	"errors"
	"net"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"testing"
)

func reserve(t *testing.T) string {
	port, lock, err := Reserve()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = lock.Close() })
	return port
}

func listen(t *testing.T, port string) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:"+port)
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

// Without a lock, 500 draws from 16,000 ports repeat one 9,996 times in 10,000.
func TestNoPortIsGivenTwice(t *testing.T) {
	given := map[string]bool{}
	for range 500 {
		port := reserve(t)
		if given[port] {
			t.Fatalf("port %s was given twice", port)
		}
		given[port] = true
	}
}

func TestAPortWithAListenerIsNotFree(t *testing.T) {
	port := reserve(t)
	defer listen(t, port).Close()
	number, _ := strconv.Atoi(port)
	if err := probe(number); !errors.Is(err, syscall.EADDRINUSE) {
		t.Fatalf("the probe gave %v", err)
	}
}

func TestAPortIsFreeWhileProcessesStart(t *testing.T) {
	var starters sync.WaitGroup
	defer starters.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	for range 4 {
		starters.Go(func() {
			for ctx.Err() == nil {
				_ = exec.Command("true").Run()
			}
		})
	}
	for range 500 {
		_ = listen(t, reserve(t)).Close()
	}
}
