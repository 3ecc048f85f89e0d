package app

import (
	"context"
	"fmt"
	"io"
	"time"

	"admit/internal/sitecheck"
	"admit/internal/store"
)

// Check looks for mistakes in a config file and, if one is named, in a Redis or a site.
type Check struct {
	Config string `placeholder:"FILE" env:"ADMIT_CONFIG" help:"The config file; admit.yaml by default."`
	Redis  string `placeholder:"URL" env:"ADMIT_REDIS" help:"Also check this Redis: version, commands, eviction, persistence and open files."`
	URL    string `placeholder:"URL" help:"Explain which of the gate's routes this URL takes."`
	Site   string `placeholder:"URL" help:"Also visit this page of your own site as a newcomer, and say what is wrong on the way to the gate."`
	Method string `default:"GET" help:"The method of the request that --url describes."`
}

// Report writes what it finds, and returns the mistakes.
func (c *Check) Report(ctx context.Context, out io.Writer) error {
	if c.Site == "" {
		return c.reportConfig(ctx, out)
	}
	// A site can be checked from a machine that has no config.
	if c.Config+c.URL+c.Redis != "" {
		if err := c.reportConfig(ctx, out); err != nil {
			return err
		}
	}
	return sitecheck.Run(ctx, c.Site, out)
}

func (c *Check) reportConfig(ctx context.Context, out io.Writer) error {
	cfg, err := LoadConfig(c.Config, CheckEnvironment)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "config: ok (rooms: %d, limits: %d)\n", len(cfg.Rooms), len(cfg.Limits))
	for _, warning := range cfg.Warnings(time.Now()) {
		fmt.Fprintf(out, "config: warning: %s\n", warning)
	}
	if c.URL != "" {
		if err := explainRoute(out, cfg, c.Method, c.URL); err != nil {
			return err
		}
	}
	if c.Redis == "" {
		return nil
	}
	st, err := store.Open(ctx, c.Redis)
	if err != nil {
		return err
	}
	defer st.Close()
	findings, err := st.Inspect(ctx)
	for _, finding := range findings {
		warning := ""
		if finding.Warning {
			warning = "warning: "
		}
		fmt.Fprintf(out, "%s: %s%s\n", finding.Topic, warning, finding.Text)
	}
	return err
}
