package store

import (
	"context"
	"maps"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// info is a server's reply to INFO. admit asks nothing of CONFIG, which managed services disable.
type info map[string]string

func readInfo(ctx context.Context, server *redis.Client, section string) (info, error) {
	sections, err := server.InfoMap(ctx, section).Result()
	about := info{}
	for _, fields := range sections {
		maps.Copy(about, fields)
	}
	return about, err
}

// number returns a field's value, or 0 if there is none.
func (i info) number(field string) int64 {
	n, _ := strconv.ParseInt(i[field], 10, 64)
	return n
}

// liveReplicas counts the replicas that are in step. A live one reports every second.
func (i info) liveReplicas() int {
	live := 0
	for n := range i.number("connected_slaves") {
		replica := info{}
		for pair := range strings.SplitSeq(i["slave"+strconv.FormatInt(n, 10)], ",") {
			name, value, _ := strings.Cut(pair, "=")
			replica[name] = value
		}
		if replica["state"] == "online" && replica.number("offset") > 0 && replica.number("lag") <= 1 {
			live++
		}
	}
	return live
}
