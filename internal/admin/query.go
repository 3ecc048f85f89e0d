package admin

import (
	"cmp"
	"context"
	"encoding"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"admit/internal/httpx"
)

// parallel is how many rooms or limits of a list are read at once.
const parallel = 32

// List is a reply with several things. Total counts all that match, on this page or not.
type List[T any] struct {
	Items []T `json:"items"`
	Total int `json:"total"`
}

func listOf[T any](items []T) List[T] { return List[T]{append([]T{}, items...), len(items)} }

// paginate describes those of the named things that the query's search, offset and count select, in order of name.
// Only they are read, so a page costs the same however many there are.
func paginate[T, V any](r *http.Request, all map[string]V, describe func(context.Context, string) (T, error)) (list List[T], err error) {
	search := strings.ToLower(strings.TrimSpace(r.URL.Query().Get("search")))
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool {
		return !strings.Contains(strings.ToLower(name), search)
	})
	list.Total = len(names)
	offset, count := natural(0), natural(len(names))
	if err := parameters(r, map[string]encoding.TextUnmarshaler{"offset": &offset, "count": &count}); err != nil {
		return list, err
	}
	names = names[min(int(offset), len(names)):]
	list.Items = make([]T, min(int(count), len(names)))
	group, ctx := errgroup.WithContext(r.Context())
	group.SetLimit(parallel)
	for i := range list.Items {
		group.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				list.Items[i], err = describe(ctx, names[i])
			}
			return err
		})
	}
	return list, group.Wait()
}

// parameters reads the query's parameters into their targets. One that is left out keeps its value.
func parameters(r *http.Request, targets map[string]encoding.TextUnmarshaler) error {
	for name, target := range targets {
		if text := r.URL.Query().Get(name); text != "" {
			if err := target.UnmarshalText([]byte(text)); err != nil {
				return problem(http.StatusBadRequest, name, "%s is %.64q, which %v", name, text, err)
			}
		}
	}
	return nil
}

// knownParameters guards the calls that do more when given less: a misspelt parameter must not widen them.
func knownParameters(r *http.Request, known ...string) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return problem(http.StatusBadRequest, "", "the query cannot be read: %v", err)
	}
	for name := range query {
		if !slices.Contains(known, name) {
			return problem(http.StatusBadRequest, name, "%.64q is not a parameter; this call takes %s", name, cmp.Or(strings.Join(known, ", "), "none"))
		}
	}
	return nil
}

// exactParameters is parameters for a change to tickets, which a filter that got lost would widen.
// It refuses one that is unknown, empty, repeated, or put in a body.
func exactParameters(r *http.Request, targets map[string]encoding.TextUnmarshaler) error {
	if err := knownParameters(r, slices.Sorted(maps.Keys(targets))...); err != nil {
		return err
	}
	for name, values := range r.URL.Query() {
		if len(values) > 1 || strings.TrimSpace(values[0]) == "" {
			return problem(http.StatusBadRequest, name, "%s is empty or given twice; give it one value, or leave it out", name)
		}
	}
	if err := httpx.ReadJSON(nil, r, &struct{}{}); err != nil {
		return problem(http.StatusBadRequest, "", "this call reads nothing from a body; put its parameters in the query")
	}
	return parameters(r, targets)
}

// boolean is a parameter that is true or false.
type boolean bool

func (b *boolean) UnmarshalText(text []byte) error {
	value, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(string(text))))
	if err != nil {
		return errors.New("is neither true nor false")
	}
	*b = boolean(value)
	return nil
}

// verbatim is a parameter that may be any text.
type verbatim string

func (v *verbatim) UnmarshalText(text []byte) error {
	*v = verbatim(text)
	return nil
}

// natural is a parameter that counts something.
type natural int

func (n *natural) UnmarshalText(text []byte) error {
	value, err := strconv.ParseUint(string(text), 10, 31)
	if err != nil {
		return errors.New("is not a whole number from zero up")
	}
	*n = natural(value)
	return nil
}
