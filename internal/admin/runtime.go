package admin

import (
	"context"
	"io"
	"net/http"
	"time"

	"admit/internal/httpx"
	"admit/internal/queue"
)

// maxSettings is the most that the file may hold too.
const maxSettings = 1 << 20

func (s *Server) defineRoom(w http.ResponseWriter, r *http.Request) error {
	settings, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxSettings))
	if err != nil {
		return httpx.BodyProblem(err)
	}
	if err := s.Catalog.Define(r.Context(), r.PathValue("name"), settings); err != nil {
		return err
	}
	room, err := s.Queue.Room(r.PathValue("name"))
	if err == nil {
		awaitWorker(r.Context(), room)
	}
	return err
}

// awaitWorker gives a worker the time to hear of a new room, which would otherwise be said to have none.
func awaitWorker(ctx context.Context, room *queue.Room) {
	for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if stats, err := room.Stats(ctx); err != nil || stats.Worker {
			return
		}
	}
}

// retireRoom reads the room first, since an empty one may be gone as soon as it is retired.
func (s *Server) retireRoom(r *http.Request) (any, error) {
	if err := exactParameters(r, nil); err != nil {
		return nil, err
	}
	room, err := s.describeRoom(r.Context(), r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	room.State, room.Retired = "retired", true
	return room, s.Catalog.Retire(r.Context(), room.Name)
}
