// Package freeport reserves loopback ports for the servers that tests and the benchmark start.
package freeport

import (
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"syscall"
)

// These ports are below the range that the system gives to outgoing connections.
const first, count = 10000, 16000

var loopback = [4]byte{127, 0, 0, 1}

// Reserve returns an unused TCP port. Until lock is closed, no other caller gets it, in this process or another,
// even while its server is down. The lock is a UDP socket of the same number.
func Reserve() (port string, lock io.Closer, err error) {
	for range count {
		number := first + rand.IntN(count)
		if lock, err = net.ListenUDP("udp", &net.UDPAddr{IP: loopback[:], Port: number}); err != nil {
			continue
		}
		if err = probe(number); err == nil {
			return strconv.Itoa(number), lock, nil
		}
		_ = lock.Close()
	}
	return "", nil, errors.Join(errors.New("found no free port"), err)
}

// probe binds a TCP port and lets it go. It holds off forks meanwhile: a child would keep
// its copy of the socket, and so the port, until it has called exec.
func probe(port int) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	return errors.Join(syscall.Bind(socket, &syscall.SockaddrInet4{Addr: loopback, Port: port}), syscall.Close(socket))
}
