//go:build traefik

package gate_test

import "testing"

// TestBehindTraefik needs traefik on PATH: go test -tags traefik -run Traefik ./internal/gate
func TestBehindTraefik(t *testing.T) {
	testFront(t, false, func(s *site) string {
		f := newFront(s)
		return f.run("traefik", "--entrypoints.web.address="+f.address, "--providers.file.filename="+f.install("traefik/admit.yml"),
			"--global.checknewversion=false", "--global.sendanonymoususage=false")
	})
}
