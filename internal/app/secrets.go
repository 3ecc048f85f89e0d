package app

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"admit/internal/config"
	"admit/internal/notify/callback"
)

// The variables that hold secrets. They have no flags, because a command line is visible to all.
const (
	APIKeyVariable         = "ADMIT_API_KEY"
	AdminTokenVariable     = "ADMIT_ADMIN_TOKEN"
	CallbackSecretVariable = "ADMIT_CALLBACK_SECRET"
)

// Secrets are a process's credentials.
type Secrets struct {
	APIKey, AdminToken, CallbackSecret string
}

// SecretsFromEnv returns the secrets that the environment has.
func SecretsFromEnv() Secrets {
	get := func(variable string) string { return strings.TrimSpace(os.Getenv(variable)) }
	return Secrets{get(APIKeyVariable), get(AdminTokenVariable), get(CallbackSecretVariable)}
}

// SecretFile returns where a data folder keeps the secret that stands in for an unset variable.
func SecretFile(dataDir, variable string) string {
	return filepath.Join(dataDir, strings.ToLower(strings.TrimPrefix(variable, "ADMIT_")))
}

type secret struct {
	variable string
	value    *string
	generate func() string
	// recipe is a shell word that makes a good value.
	recipe string
}

func (s *Secrets) all() []secret {
	return []secret{
		{CallbackSecretVariable, &s.CallbackSecret, callback.NewSecret, "whsec_$(openssl rand -base64 32)"},
		{AdminTokenVariable, &s.AdminToken, rand.Text, "$(openssl rand -hex 24)"},
		{APIKeyVariable, &s.APIKey, rand.Text, "$(openssl rand -hex 24)"},
	}
}

// require names each of the given secrets that is not set.
func (s *Secrets) require(variables ...string) (err error) {
	for _, secret := range s.all() {
		if *secret.value == "" && slices.Contains(variables, secret.variable) {
			err = errors.Join(err, fmt.Errorf("%s is not set; give every process the same one, such as %[1]s=%s",
				secret.variable, secret.recipe))
		}
	}
	if config.Secret(s.APIKey).Overlaps(config.Secret(s.AdminToken)) {
		err = errors.Join(err, fmt.Errorf("%s shares a value with %s, so every caller could change the settings; make them differ",
			APIKeyVariable, AdminTokenVariable))
	}
	return err
}

// CheckEnvironment returns what would stop `admit serve` with this file, in this process's environment.
func CheckEnvironment(cfg *config.Config) error {
	return errors.Join(new(SecretsFromEnv()).checkAgainst(cfg), config.CheckVariables(cfg.Rooms))
}

// checkAgainst refuses a file that gives one of these secrets to a team or an operator as well.
func (s *Secrets) checkAgainst(cfg *config.Config) (err error) {
	inFile := map[string]config.Secret{}
	for name, key := range cfg.APIKeys {
		inFile["api_keys."+name+".secret"] = key.Secret
	}
	for name, operator := range cfg.Operators {
		inFile["operators."+name+".token"] = operator.Token
	}
	for _, path := range slices.Sorted(maps.Keys(inFile)) {
		for _, secret := range s.all() {
			if inFile[path].Overlaps(config.Secret(*secret.value)) {
				err = errors.Join(err, fmt.Errorf("%s shares a value with %s; give each its own", path, secret.variable))
			}
		}
	}
	return err
}

// warnOfUnsplitLists warns of a secret that looks like a list of values, but is read as one.
func (s *Secrets) warnOfUnsplitLists(cfg *config.Config, log *slog.Logger) {
	tokens := map[string]config.Secret{APIKeyVariable: config.Secret(s.APIKey), AdminTokenVariable: config.Secret(s.AdminToken)}
	for name, key := range cfg.APIKeys {
		tokens["api_keys."+name+".secret"] = key.Secret
	}
	for name, token := range tokens {
		if len(token.Values()) == 1 && strings.ContainsAny(token.Reveal(), ", ") {
			log.Warn("a secret with a comma or a space counts as one value, since a part of it is too short to be one", "secret", name)
		}
	}
}

// FillFrom takes each unset secret from the data folder, and makes it there the first time.
func (s *Secrets) FillFrom(dataDir string) error {
	for _, secret := range s.all() {
		if *secret.value != "" {
			continue
		}
		path := SecretFile(dataDir, secret.variable)
		stored, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if *secret.value = strings.TrimSpace(string(stored)); *secret.value == "" {
			*secret.value = secret.generate()
			if err := os.WriteFile(path, []byte(*secret.value+"\n"), 0o600); err != nil {
				return err
			}
		}
	}
	return nil
}
