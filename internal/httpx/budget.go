package httpx

import (
	"errors"
	"io"
	"net/http"

	"admit/client"
	"admit/internal/budget"
)

// FreeBody is the part of each body that is not counted, so that small ones get past large ones.
const FreeBody = 16 << 10

var (
	// ErrOverloaded is the problem of a request that the process's budget has no space for.
	ErrOverloaded = Unavailable(budget.Overloaded)
	errOverBudget = errors.New("too many large requests are arriving at once; try again")
)

// MeterBody counts a request's body against the process's budget, until release is called. Bytes
// count as they arrive, so a client cannot take the budget by only announcing them.
func MeterBody(r *http.Request) (release func()) {
	if 0 <= r.ContentLength && r.ContentLength <= FreeBody {
		return func() {}
	}
	body := &meteredBody{ReadCloser: r.Body}
	r.Body = body
	return func() {
		body.release()
		r.Body = body.ReadCloser
		if body.refused { // many clients read no answer until they have sent it all
			_, _ = io.CopyN(io.Discard, r.Body, MaxJoinBody)
		}
	}
}

// BodyProblem is the problem of a body that could not be read.
func BodyProblem(err error) *client.Problem {
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return tooLarge(over.Limit)
	}
	if errors.Is(err, errOverBudget) {
		return Unavailable(err.Error())
	}
	return NewProblem(http.StatusBadRequest, "", "the body did not arrive whole")
}

type meteredBody struct {
	io.ReadCloser
	read, counted int64
	refused       bool
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.read += int64(n)
	if more := b.read - FreeBody - b.counted; more > 0 {
		if !budget.Current().Bodies.TryAcquire(more) {
			b.release()
			b.refused = true
			return 0, errOverBudget
		}
		b.counted += more
	}
	return n, err
}

func (b *meteredBody) release() {
	budget.Current().Bodies.Release(b.counted)
	b.counted = 0
}
