package admin

import (
	"context"
	"encoding/json"
	"net/http"

	"admit/internal/catalog"
	"admit/internal/httpx"
)

// Layers says how the settings in force of a room or a limit differ from the file.
type Layers struct {
	// Retired says that the file no longer has it, or that an operator has retired it. A room then drains, and is forgotten.
	Retired    bool                        `json:"retired,omitempty"`
	Overridden map[string]catalog.Override `json:"overridden,omitempty"`
	Adapted    *Adapted                    `json:"adapted,omitempty"`
}

// Adapted says how far admit has lowered the set rate by itself, and why.
type Adapted struct {
	Factor float64 `json:"factor"`
	Reason string  `json:"reason"`
}

// visibleSettings returns settings and their layers as the caller may see them, which is after redact.
func visibleSettings[T any](ctx context.Context, entry catalog.Entry, settings *T, redact func(context.Context, T) T) (*T, Layers, error) {
	shown := redact(ctx, *settings)
	layers := Layers{Retired: entry.Retired}
	if entry.Factor != 0 {
		layers.Adapted = &Adapted{entry.Factor, entry.Reason}
	}
	if entry.Override == nil {
		return &shown, layers, nil
	}
	var file T
	if err := json.Unmarshal(entry.File, &file); err != nil {
		return nil, layers, err
	}
	entry.File, _ = json.Marshal(redact(ctx, file)) // settings are stored as JSON
	entry.Merged, _ = json.Marshal(shown)
	layers.Overridden = entry.Overrides()
	return &shown, layers, nil
}

// patch is a JSON merge patch, by setting.
type patch map[string]json.RawMessage

func readPatch(w http.ResponseWriter, r *http.Request) (change patch, err error) {
	if err = httpx.ReadJSON(w, r, &change); err == nil && change == nil {
		err = problem(http.StatusBadRequest, "", `the body names no setting; write it like {"rate": "100/s"}`)
	}
	return change, err
}

func (p patch) text() []byte {
	text, _ := json.Marshal(p) // it has just been read as JSON
	return text
}

// revert gives the settings that the query names back to the file, or all of them.
func (s *Server) revert(kind catalog.Kind) httpx.Handler {
	return func(_ http.ResponseWriter, r *http.Request) error {
		if err := knownParameters(r, "setting"); err != nil {
			return err
		}
		return s.Catalog.Clear(r.Context(), kind, r.PathValue("name"), r.URL.Query()["setting"]...)
	}
}
