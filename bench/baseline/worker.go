package baseline

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hibiken/asynq"
)

// startWorkers sends the queue's jobs to the upstream, as fast as the given number of asynq servers can.
// Unlike admit, it keeps no result.
func startWorkers(redisURL, upstream string, servers int) error {
	rdb, err := connect(redisURL)
	if err != nil {
		return err
	}
	client := &http.Client{Transport: newTransport()}
	send := func(ctx context.Context, task *asynq.Task) error {
		var job join
		if err := json.Unmarshal(task.Payload(), &job); err != nil {
			return err
		}
		request, err := http.NewRequestWithContext(ctx, job.Request.Method, upstream+job.Request.Path, strings.NewReader(job.Request.Body))
		if err != nil {
			return err
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode >= http.StatusInternalServerError {
			return errors.New(response.Status)
		}
		_, err = io.Copy(io.Discard, response.Body)
		return err
	}
	for range servers {
		server := asynq.NewServerFromRedisClient(rdb, asynq.Config{
			Queues: map[string]int{"sale": 1}, Concurrency: concurrency, TaskCheckInterval: 10 * time.Millisecond, LogLevel: asynq.WarnLevel,
		})
		if err := server.Start(asynq.HandlerFunc(send)); err != nil {
			return err
		}
	}
	return nil
}
