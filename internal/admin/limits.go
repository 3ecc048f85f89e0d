package admin

import (
	"context"
	"fmt"
	"net/http"

	"admit/internal/bucket"
	"admit/internal/catalog"
	"admit/internal/config"
)

// Limit is how a limit stands, over all processes.
type Limit struct {
	Name string `json:"name"`
	bucket.Stats
	// Settings are as the operator set them. RuleNames has the name of each of their rules.
	Settings  *config.Limit `json:"settings"`
	RuleNames []string      `json:"rule_names"`
	Layers
}

func (s *Server) listLimits(r *http.Request) (any, error) {
	return paginate(r, s.Catalog.Current().Limits, s.describeLimit)
}

func (s *Server) showLimit(r *http.Request) (any, error) {
	return s.describeLimit(r.Context(), r.PathValue("name"))
}

func (s *Server) describeLimit(ctx context.Context, name string) (*Limit, error) {
	snapshot := s.Catalog.Current()
	entry, known := snapshot.Entry(catalog.Limit, name)
	if !known {
		return nil, bucket.ErrUnknownLimit
	}
	stats, err := s.Limiter.Stats(ctx, name)
	if err != nil {
		return nil, err
	}
	if !seesCallers(ctx) {
		stats.Heaviest = []bucket.HeavyKey{}
	}
	limit := &Limit{Name: name, Stats: stats, RuleNames: snapshot.BaseLimits[name].RuleNames()}
	limit.Settings, limit.Layers, err = visibleSettings(ctx, entry, snapshot.BaseLimits[name], redactLimit)
	return limit, err
}

func (s *Server) changeLimit(w http.ResponseWriter, r *http.Request) error {
	change, err := readPatch(w, r)
	if err != nil {
		return err
	}
	return s.Catalog.Override(r.Context(), catalog.Limit, r.PathValue("name"), change.text())
}

// callerOf returns the key and the value that the query names. Neither means the rules without a key.
func callerOf(r *http.Request) (key, value string, err error) {
	key, value = r.URL.Query().Get("key"), r.URL.Query().Get("value")
	if key == "" && value != "" {
		return "", "", problem(http.StatusBadRequest, "key", "a value needs its key, such as key=ip")
	}
	return key, value, knownParameters(r, "key", "value")
}

// Usage is how one caller stands under each rule that counts them.
type Usage struct {
	List[bucket.Usage]
	// Value is the caller as the limit's overrides spell them: a digest, if it is a credential.
	Value string `json:"value,omitempty"`
}

func (s *Server) showUsage(r *http.Request) (any, error) {
	key, value, err := callerOf(r)
	if err != nil {
		return nil, err
	}
	usage, err := s.Limiter.Usage(r.Context(), r.PathValue("name"), key, value)
	return Usage{listOf(usage), config.OverrideID(key, value)}, err
}

func (s *Server) clearUsage(_ http.ResponseWriter, r *http.Request) error {
	key, value, err := callerOf(r)
	if err == nil {
		err = s.Limiter.Clear(r.Context(), r.PathValue("name"), key, value)
	}
	if err != nil {
		return err
	}
	event := catalog.Event{Action: "clear usage", Kind: catalog.Limit, Name: r.PathValue("name"), Detail: "cleared the usage of the rules without a key"}
	if key != "" {
		event.Detail = fmt.Sprintf("cleared the usage of %s %s", key, config.NewKey(key).OperatorID(value)) // a digest, if it is a credential
	}
	return s.Catalog.Record(r.Context(), event)
}
