package app

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// ParseCommandLine is [kong.Parse], but it also exits on an empty value. One mostly comes from an unset shell
// variable, and would mean no Redis to check, another file, or a listener on every interface.
func ParseCommandLine(grammar any, options ...kong.Option) *kong.Context {
	command := kong.Parse(grammar, options...)
	command.FatalIfErrorf(refuseEmpty(command))
	return command
}

func refuseEmpty(command *kong.Context) (err error) {
	for _, given := range command.Path {
		switch {
		case given.Flag != nil && isEmpty(given.Flag.Target):
			err = errors.Join(err, fmt.Errorf("--%s is empty; give it a value, or leave it out", given.Flag.Name))
		case given.Positional != nil && isEmpty(given.Positional.Target):
			err = errors.Join(err, fmt.Errorf("<%s> is empty; give it a value", given.Positional.Name))
		}
	}
	if err != nil {
		return err
	}
	// An empty variable would replace a default. For a flag that may be without a value, it is as good as unset.
	for _, flag := range command.Flags() {
		if (flag.HasDefault || flag.Required) && isEmpty(flag.Target) {
			if i := slices.IndexFunc(flag.Envs, isSet); i >= 0 {
				err = errors.Join(err, fmt.Errorf("%s is empty; give it a value, or unset it", flag.Envs[i]))
			}
		}
	}
	return err
}

// isEmpty reports whether a value is blank text, or a list that holds some.
func isEmpty(value reflect.Value) bool {
	blank := func(text string) bool { return strings.TrimSpace(text) == "" }
	switch value := value.Interface().(type) {
	case string:
		return blank(value)
	case []string:
		return slices.ContainsFunc(value, blank)
	case kong.FileContentFlag:
		return len(value) == 0
	}
	return false // other types do not parse from nothing
}

func isSet(variable string) bool {
	_, set := os.LookupEnv(variable)
	return set
}
