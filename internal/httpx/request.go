package httpx

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"admit/client"
	"admit/internal/queue"
)

const (
	// MaxJoinBody leaves room for the longest request, in base64 or with its text escaped.
	MaxJoinBody = 4 * queue.MaxBodyBytes
	// maxBody is the size of any other body.
	maxBody = 64 << 10
)

var strictly = json.JoinOptions(json.RejectUnknownMembers(true),
	json.WithUnmarshalers(json.JoinUnmarshalers(json.UnmarshalFunc(readWhole), json.UnmarshalFunc(readTime))))

// readWhole takes 2.0 for 2, as JSON Schema does, since many languages write a computed number so.
func readWhole(text []byte, n *int) error {
	number, err := strconv.ParseFloat(string(text), 64)
	if err != nil || number != math.Trunc(number) || math.Abs(number) >= 1<<53 {
		return strconv.ErrSyntax
	}
	*n = int(number)
	return nil
}

// readTime takes RFC 3339 with the liberties that it allows: lower case, and a space for the T.
func readTime(text []byte, t *time.Time) error {
	var stamp *string
	if json.Unmarshal(text, &stamp) != nil {
		return strconv.ErrSyntax
	} else if stamp == nil {
		return nil
	}
	return t.UnmarshalText([]byte(strings.Replace(strings.ToUpper(strings.TrimSpace(*stamp)), " ", "T", 1)))
}

// ReadJSON reads a body of up to 64 KiB into v, whatever its Content-Type. An empty one leaves v
// alone. Its errors are problems that name the field; an unknown or repeated field is one.
func ReadJSON(w http.ResponseWriter, r *http.Request, v any) error {
	return ReadJSONUpTo(w, r, v, maxBody)
}

// ReadJSONUpTo is ReadJSON with another limit, and any further options.
func ReadJSONUpTo(w http.ResponseWriter, r *http.Request, v any, limit int64, options ...json.Options) error {
	if r.ContentLength == 0 {
		return nil
	}
	if r.ContentLength > limit {
		return tooLarge(limit)
	}
	buffer := buffers.Get().(*bytes.Buffer)
	defer recycle(buffer)
	if _, err := buffer.ReadFrom(http.MaxBytesReader(w, r.Body, limit)); err != nil {
		return BodyProblem(err)
	}
	text := bytes.TrimPrefix(buffer.Bytes(), []byte("\uFEFF"))
	if len(bytes.TrimSpace(text)) == 0 {
		return nil
	}
	return DecodeJSON(text, v, options...)
}

// DecodeJSON is ReadJSON for a text that is at hand.
func DecodeJSON(text []byte, v any, options ...json.Options) error {
	if err := json.Unmarshal(text, v, append([]json.Options{strictly}, options...)...); err != nil {
		return jsonProblem(err)
	}
	return nil
}

func tooLarge(limit int64) *client.Problem {
	return NewProblem(http.StatusRequestEntityTooLarge, "", fmt.Sprintf("the body is longer than %d bytes", limit))
}

func jsonProblem(err error) *client.Problem {
	if own, ok := errors.AsType[*client.Problem](err); ok {
		return own
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		field := fieldAt(syntax.JSONPointer)
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return Invalid(field, "is given twice")
		}
		return NewProblem(http.StatusBadRequest, field,
			fmt.Sprintf("the body is not valid JSON in UTF-8: %v, at byte %d", syntax.Err, syntax.ByteOffset))
	}
	meaning, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok || meaning.JSONPointer == "":
		return NewProblem(http.StatusBadRequest, "", "the body must be a JSON object")
	case errors.Is(err, json.ErrUnknownName):
		return Invalid(fieldAt(meaning.JSONPointer), "is not a known field"+fieldsOf(meaning.GoType))
	}
	return Invalid(fieldAt(meaning.JSONPointer), "must be "+kindOf(meaning.GoType))
}

// fieldAt spells a place in the body with dots. It is cut short, since the caller chose the names.
func fieldAt(pointer jsontext.Pointer) string {
	return fmt.Sprintf("%.100s", strings.Join(slices.Collect(pointer.Tokens()), "."))
}

func fieldsOf(t reflect.Type) string {
	if t == nil || t.Kind() != reflect.Struct {
		return ""
	}
	var names []string
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			names = append(names, name)
		}
	}
	return "; there are " + strings.Join(names, ", ")
}

func kindOf(t reflect.Type) string {
	switch t {
	case reflect.TypeFor[[]byte]():
		return "a string in standard base64, with its padding"
	case reflect.TypeFor[time.Time]():
		return `a time in RFC 3339, with its zone, such as "2027-03-05T09:00:00+08:00"`
	}
	if t != nil {
		switch t.Kind() {
		case reflect.Pointer:
			return kindOf(t.Elem())
		case reflect.String:
			return "a string"
		case reflect.Bool:
			return "true or false"
		case reflect.Int, reflect.Int64:
			return "a whole number within its range, without quotes"
		case reflect.Float64:
			return "a number"
		case reflect.Slice:
			return "an array"
		case reflect.Map, reflect.Struct:
			return "an object"
		}
	}
	return "of another type"
}
