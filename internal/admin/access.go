package admin

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"unicode"

	"admit/internal/catalog"
	"admit/internal/config"
	"admit/internal/httpx"
)

// ActorHeader lets a bearer of the shared admin token say who they are. The audit log marks it as a claim.
const ActorHeader = "Admit-Actor"

// sharedName stands for whoever bears the admin token. No operator's name can have a space.
const sharedName = "admin token"

// Operator is who makes a call.
type Operator struct {
	Name string      `json:"name"`
	Role config.Role `json:"role"`
}

type operatorKey struct{}

func operatorOf(ctx context.Context) Operator {
	operator, _ := ctx.Value(operatorKey{}).(Operator)
	return operator
}

// seesCallers reports whether a reply may say who calls or visits: their subjects, addresses and keys.
func seesCallers(ctx context.Context) bool { return operatorOf(ctx).Role.Includes(config.Support) }

// Guard lets through only requests that bear the admin token or an operator's, and names their sender for the audit log.
// file returns the config in force, or nil in a process that has none.
func Guard(token string, file func() *config.Config, next http.Handler) http.Handler {
	return httpx.Handler(func(w http.ResponseWriter, r *http.Request) error {
		w.Header().Set("Cache-Control", "no-store")
		operator, known := identify(r, token, file())
		if !known {
			w.Header().Set("WWW-Authenticate", `Bearer realm="admit admin"`)
			return problem(http.StatusUnauthorized, "", "the admin token is missing or wrong")
		}
		ctx := context.WithValue(r.Context(), operatorKey{}, operator)
		next.ServeHTTP(w, r.WithContext(catalog.WithActor(ctx, actorOf(r, operator))))
		return nil
	})
}

func identify(r *http.Request, token string, file *config.Config) (Operator, bool) {
	if file != nil {
		for name, operator := range file.Operators {
			if httpx.HasBearer(r, operator.Token.Reveal()) {
				return Operator{name, operator.Role}, true
			}
		}
	}
	return Operator{sharedName, config.Admin}, httpx.HasBearer(r, token)
}

func actorOf(r *http.Request, operator Operator) catalog.Actor {
	peer, _, _ := net.SplitHostPort(r.RemoteAddr)
	if operator.Name != sharedName {
		return catalog.Actor{Name: operator.Name, Peer: peer}
	}
	name := sharedName
	// Without control characters, a claim cannot rearrange the words before it.
	if claim := strings.FieldsFunc(r.Header.Get(ActorHeader), func(r rune) bool { return !unicode.IsGraphic(r) }); len(claim) > 0 {
		name += fmt.Sprintf(", claiming to be %.64s", strings.Join(claim, " "))
	}
	return catalog.Actor{Name: name + " at " + peer, Peer: peer}
}

// needs refuses a call by anyone below a role, before it reads anything of the request.
func needs(least config.Role, next httpx.Handler) httpx.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if operator := operatorOf(r.Context()); !operator.Role.Includes(least) {
			return problem(http.StatusForbidden, "", "this needs the %s role, and %s has the %s role", least, operator.Name, operator.Role)
		}
		return next(w, r)
	}
}

func showOperator(r *http.Request) (any, error) { return operatorOf(r.Context()), nil }
