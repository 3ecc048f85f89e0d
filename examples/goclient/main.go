// Command goclient queues ten requests at once, and prints each answer as its turn comes.
//
//	ADMIT_API_KEY=... go run ./examples/goclient [-url http://127.0.0.1:8080] [-room orders]
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"admit/client"
)

func main() {
	url := flag.String("url", "http://127.0.0.1:8080", "admit's API")
	room := flag.String("room", "orders", "a room with an upstream")
	flag.Parse()

	admit, began := client.New(*url, os.Getenv("ADMIT_API_KEY")), time.Now()
	orders, ctx := errgroup.WithContext(context.Background())
	for n := range 10 {
		orders.Go(func() error {
			body := json.RawMessage(fmt.Sprintf(`{"order": %d}`, n))
			result, err := admit.Do(ctx, *room, client.Join{Request: &client.Request{Path: "/orders", Body: body}})
			if err == nil {
				fmt.Printf("%5.2f s  order %d: %d %q\n", time.Since(began).Seconds(), n, result.Status, result.Bytes())
			}
			return err
		})
	}
	if err := orders.Wait(); err != nil {
		log.Fatal(err)
	}
}
