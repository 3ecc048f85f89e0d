package tasks

import (
	"cmp"
	"context"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
)

// message is a task in asynq's encoding.
type message struct {
	id      string
	encoded []byte
}

// encoding travels through asynq in the context of an enqueue.
type encoding struct {
	encoded []byte
	// err is Redis's own error, of which asynq keeps only the text.
	err error
}

type encodingKey struct{}

// encode has asynq's client enqueue a task on an [encoderConn], which is the only way to its encoder.
func (q *Queue) encode(task Task) (message, error) {
	var result encoding
	_, err := q.client.encoder.EnqueueContext(
		context.WithValue(context.Background(), encodingKey{}, &result), asynq.NewTask(q.taskType, task.Payload),
		asynq.Queue(q.name), asynq.TaskID(task.ID),
		asynq.Timeout(never), asynq.MaxRetry(1<<30), // a task's handler decides when to give up
	)
	return message{task.ID, result.encoded}, cmp.Or(result.err, err)
}

// encoderConn takes the message from an enqueue, and answers as if it had been stored.
type encoderConn struct{ *conn }

func (encoderConn) EvalSha(ctx context.Context, _ string, _ []string, args ...any) *redis.Cmd {
	ctx.Value(encodingKey{}).(*encoding).encoded = args[0].([]byte)
	return redis.NewCmdResult(int64(1), nil)
}

// SAdd is how asynq lists a queue, before a client's first task. As a script it runs in a full Redis too.
func (c encoderConn) SAdd(ctx context.Context, key string, members ...any) *redis.IntCmd {
	cmd := c.Eval(ctx, `return redis.call("SADD", KEYS[1], unpack(ARGV))`, []string{key}, members...)
	ctx.Value(encodingKey{}).(*encoding).err = cmd.Err()
	return redis.NewIntResult(cmd.Int64())
}
