package rehearse

import (
	"cmp"
	"crypto/rand"
	_ "embed"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"time"

	"admit/internal/config"
)

//go:embed assets/demo.yaml
var demo []byte

var variable = regexp.MustCompile(`\$\{\s*(\w+)\s*\}`)

// load reads the config that was named, or the one that `admit serve` would read, or else the demonstration's.
func (p *plan) load() (err error) {
	if p.Demo {
		p.Config = ""
	} else if _, err := os.Stat(config.DefaultFile); !errors.Is(err, fs.ErrNotExist) {
		p.Config = cmp.Or(p.Config, config.DefaultFile)
	}
	if p.Config != "" {
		p.cfg, err = loadWithoutSecrets(p.Config)
		return err
	}
	p.For, p.Visit = cmp.Or(p.For, time.Minute), cmp.Or(p.Visit, 4*time.Second)
	if p.cfg, err = config.Parse("demo.yaml", demo); err == nil && p.Resellers > 0 {
		p.cfg.Rooms["sale"].OpensAt = time.Now()
	}
	return err
}

// loadWithoutSecrets makes up a value for each variable that is not set, since a rehearsal uses none of them.
func loadWithoutSecrets(path string) (*config.Config, error) {
	cfg, err := config.Load(path)
	if _, invalid := errors.AsType[config.Mistakes](err); !invalid {
		return cfg, err
	}
	if info, statErr := os.Stat(path); statErr != nil || !info.Mode().IsRegular() || info.Size() > 64<<20 {
		return nil, err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return config.Parse(path, variable.ReplaceAllFunc(text, func(reference []byte) []byte {
		if os.Getenv(string(variable.FindSubmatch(reference)[1])) != "" {
			return reference
		}
		return []byte("http://unset.invalid/" + rand.Text()) // it passes for an address and for a secret
	}))
}

// source says which config was rehearsed.
func (p *plan) source() string {
	switch {
	case p.Config != "":
		return "This is a rehearsal of " + p.Config + "."
	case p.Demo:
		return "This is the built-in demonstration, not your config."
	}
	return "This is the built-in demonstration, since there is no " + config.DefaultFile + " here. Name your own file with --config."
}
