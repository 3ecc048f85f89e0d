package main

import (
	"bytes"
	"io"
	"net"
	"time"
)

const addedDelay = time.Millisecond

// delayRow shows what the proxy really adds, since timers are late by a little.
func delayRow() row {
	roundTrip := func(url func(*redisServer) string) side {
		return func(t *trial) {
			client := t.connect(url(t.startRedis()))
			var trips []float64
			for range 300 {
				began := time.Now()
				t.check(client.Ping(t.ctx).Err())
				trips = append(trips, milliseconds(time.Since(began)))
			}
			t.record("ms for a PING", median(trips))
		}
	}
	return row{
		name: "1ms/proxy", against: "no proxy (admit takes no part)", redis: farRedis, once: true,
		subject:  roundTrip(func(r *redisServer) string { return r.url }),
		baseline: roundTrip(func(r *redisServer) string { return "redis://" + r.Options().Addr }),
	}
}

// delay is a TCP proxy that holds up what the target sends, so a round trip and a published message are both late.
func delay(addr, target string) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	for {
		client, err := listener.Accept()
		if err != nil {
			return err
		}
		server, err := net.Dial("tcp", target)
		if err != nil {
			return err
		}
		go func() {
			defer server.Close()
			// The wrappers keep io.Copy from splice, whose pipe costs more than it saves on small messages.
			_, _ = io.Copy(struct{ io.Writer }{server}, struct{ io.Reader }{client})
		}()
		go copyLate(client, server)
	}
}

// copyLate goes on reading while earlier bytes wait, so it adds latency and does not limit the rate.
func copyLate(to net.Conn, from io.Reader) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	chunks := make(chan chunk, 1024)
	defer close(chunks)
	go func() {
		defer to.Close()
		for c := range chunks {
			time.Sleep(time.Until(c.due))
			_, _ = to.Write(c.data) // a client that has left ends the other copy, and so this one
		}
	}()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		chunks <- chunk{bytes.Clone(buffer[:n]), time.Now().Add(addedDelay)}
	}
}
