package store

import (
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const (
	dialTimeout = time.Second
	poolSize    = 64 // for each server; connections are made only as they are needed
)

// connect returns a client for the address. It calls prepare with the client of each server that holds data.
func (at address) connect(prepare func(*redis.Client)) (redis.UniversalClient, error) {
	options := &redis.UniversalOptions{
		Addrs: at.addrs, DB: at.db, Username: at.username, Password: at.password, TLSConfig: at.tls,
		MasterName: at.masterName, SentinelUsername: at.sentinelUsername, SentinelPassword: at.sentinelPassword,

		Dialer:                redis.NewDialer(&redis.Options{DialTimeout: dialTimeout, TLSConfig: at.tls}),
		DialTimeout:           dialTimeout,
		DialerRetries:         1,
		ReadTimeout:           callTimeout,
		ContextTimeoutEnabled: true,
		MaxRetries:            1,
		MaxRetryBackoff:       100 * time.Millisecond,
		PoolSize:              poolSize,
		PipelinePoolSize:      -1, // pipelines share the one pool

		// admit needs nothing of RESP3, and this way a connection sends only what the ACL rule allows.
		Protocol:                 2,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
	if at.cluster {
		return connectCluster(options.Cluster(), at.db, prepare)
	}

	var client *redis.Client
	if at.masterName == "" {
		single := options.Simple()
		single.Network = at.network
		client = redis.NewClient(single)
	} else {
		// A dial begins by asking a sentinel. go-redis turns from a hung one to the others only if
		// the dial outlasts two failed questions. It runs in the background, and holds no caller up.
		options.DialTimeout = 10 * callTimeout
		client = redis.NewFailoverClient(options.Failover())
	}
	client.AddHook(deadlines{})
	prepare(client)
	return client, nil
}

func connectCluster(options *redis.ClusterOptions, db int, prepare func(*redis.Client)) (redis.UniversalClient, error) {
	if db != 0 {
		return nil, errors.New("a Cluster has only database 0; take the number out of the URL")
	}
	options.MaxRetries = -1 // redirects count as retries here
	options.MaxRedirects = 8
	options.ClusterStateReloadInterval = time.Second // a hung master sends no MOVED
	client := redis.NewClusterClient(options)
	client.AddHook(deadlines{})
	client.OnNewNode(func(node *redis.Client) {
		node.AddHook(deadlines{})
		prepare(node)
	})
	return client, nil
}
