package chaos

import (
	"bytes"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"admit/internal/store/storetest"
)

// link is one process's way to Redis: a proxy in front of each server. It puts its own addresses
// in place of those that sentinels and Cluster nodes give out, so the process never goes round it.
type link struct {
	addresses *strings.Replacer
	// delay holds up each reply.
	delay atomic.Int64
	// cut makes the link swallow everything. Connections that lost data are closed when it is mended.
	cut  atomic.Bool
	trap atomic.Pointer[trap]
}

// trap waits for the moment at which Redis has run a certain command, and the process has not heard.
type trap struct {
	// The command holds request, and its reply holds reply.
	request, reply string
	// spring is called at that moment, and says whether the reply is lost.
	spring func() (lose bool)
}

func newLink(t *testing.T, servers []*storetest.Server) *link {
	l, listeners := &link{}, map[string]net.Listener{}
	var pairs []string
	for _, server := range servers {
		port := storetest.FreePort(t) // as long as the server's, which keeps the protocol's lengths right
		listener, err := net.Listen("tcp", "127.0.0.1:"+port)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { listener.Close() })
		listeners[server.Addr] = listener
		for _, host := range []string{"127.0.0.1:", "127.0.0.1 ", "127.0.0.1\r\n:", "$4\r\nport\r\n:", "127.0.0.1\r\n$5\r\n", "$4\r\nport\r\n$5\r\n"} {
			pairs = append(pairs, host+server.Port, host+port)
		}
	}
	l.addresses = strings.NewReplacer(pairs...)
	for addr, listener := range listeners {
		go func() {
			for {
				process, err := listener.Accept()
				if err != nil {
					return
				}
				go l.carry(process, addr)
			}
		}()
	}
	return l
}

func (l *link) carry(process net.Conn, addr string) {
	defer process.Close()
	server, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	defer server.Close()
	var armed atomic.Pointer[trap] // the trap that this connection's latest command matched
	go func() {
		defer server.Close()
		l.pump(server, process, func(request []byte) []byte {
			trap := l.trap.Load()
			if trap != nil && !bytes.Contains(request, []byte(trap.request)) {
				trap = nil
			}
			armed.Store(trap)
			return request
		})
	}()
	l.pump(process, server, func(reply []byte) []byte {
		trap := armed.Load()
		if trap != nil && reply[0] != '-' && bytes.Contains(reply, []byte(trap.reply)) && l.trap.CompareAndSwap(trap, nil) && trap.spring() {
			return nil
		}
		time.Sleep(time.Duration(l.delay.Load()))
		if bytes.Contains(reply, []byte("127.0.0.1")) {
			return []byte(l.addresses.Replace(string(reply)))
		}
		return reply
	})
}

// pump copies what pass returns for each piece, until that is nil or a connection fails.
func (l *link) pump(to io.Writer, from io.Reader, pass func([]byte) []byte) {
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if l.cut.Load() {
			for l.cut.Load() {
				time.Sleep(10 * time.Millisecond)
			}
			return
		}
		piece := pass(buffer[:n])
		if _, err := to.Write(piece); err != nil || piece == nil {
			return
		}
	}
}
