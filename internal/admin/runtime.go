package admin

import (
	"errors"
	"io"
	"net/http"

	"admit/internal/httpx"
)

// maxSettings is the most that the file may hold too.
const maxSettings = 1 << 20

func (s *Server) defineRoom(w http.ResponseWriter, r *http.Request) error {
	settings, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxSettings))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return problem(http.StatusRequestEntityTooLarge, "", "the body is longer than %d bytes", maxSettings)
	} else if err != nil {
		return httpx.BodyProblem(err)
	}
	return s.Catalog.Define(r.Context(), r.PathValue("name"), settings)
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
