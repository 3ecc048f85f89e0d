package main

import (
	"net"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"admit/internal/store"
	"admit/internal/store/redisproc"
)

// redisKind is how the Redis of both sides of a row is set up.
type redisKind int

const (
	nearRedis    redisKind = iota // on loopback, without persistence
	farRedis                      // the same, behind the delaying proxy
	durableRedis                  // admit's default: a unix socket, and an fsync before each reply
)

// redisServer is a fresh Redis. Programs reach it at url, and the client reaches it directly.
type redisServer struct {
	*redis.Client
	url string
}

func (t *trial) startRedis() *redisServer {
	if t.redis == durableRedis {
		private, err := store.StartPrivate(t.ctx, t.tempDir())
		t.check(err)
		t.atEnd(func() { _ = private.Close() })
		return &redisServer{t.connect(private.URL), private.URL}
	}
	addr := t.freeAddr()
	host, port, _ := net.SplitHostPort(addr)
	process, err := redisproc.Start(t.ctx, t.tempDir(), []string{"--bind", host, "--port", port, "--save", ""})
	t.check(err)
	t.atEnd(process.Kill)
	client := t.connect("redis://" + addr)
	if t.redis == farRedis {
		addr = t.startSelf("delay", addr).addr
	}
	return &redisServer{client, "redis://" + addr}
}

func (t *trial) connect(url string) *redis.Client {
	options, err := redis.ParseURL(url)
	t.check(err)
	client := redis.NewClient(options)
	t.atEnd(func() { _ = client.Close() })
	return client
}

// redisInfo returns the sum of some fields of a section of INFO.
func (t *trial) redisInfo(r *redisServer, section string, fields ...string) (sum float64) {
	info := r.InfoMap(t.ctx, section)
	t.check(info.Err())
	for _, field := range fields {
		value, err := strconv.ParseFloat(info.Item(section, field), 64)
		t.check(err)
		sum += value
	}
	return sum
}

func (t *trial) redisCPU(r *redisServer) time.Duration {
	return time.Duration(t.redisInfo(r, "CPU", "used_cpu_user", "used_cpu_sys") * float64(time.Second))
}

// work is what a stretch of load got done, and what it cost.
type work struct {
	count          int
	took, redisCPU time.Duration
}

// timeWork adds to w a stretch of load that gets count things done.
func (t *trial) timeWork(w *work, r *redisServer, count int, do func()) {
	cpu, began := t.redisCPU(r), time.Now()
	do()
	w.took += time.Since(began)
	w.redisCPU += t.redisCPU(r) - cpu
	w.count += count
}

func (w work) perSecond() float64 { return float64(w.count) / w.took.Seconds() }
func (w work) redisEach() float64 { return w.redisCPU.Seconds() * 1e6 / float64(w.count) }
