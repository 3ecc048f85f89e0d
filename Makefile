VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
BUILD := CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X admit/internal/app.Version=$(VERSION)"

# Debian keeps nginx in /usr/sbin, which a user's PATH leaves out.
export PATH := $(CURDIR)/bin:$(CURDIR)/.tools:$(PATH):/usr/sbin

# go-redis has each package that imports it compile 3,000 method wrappers. Without inlining, that takes half as long.
lint test: export GOFLAGS := $(shell go env GOFLAGS) -gcflags=admit/...=-l

.PHONY: build run test lint bench chaos dist

build:
	$(BUILD) -o bin/ ./cmd/...

run: build
	@scripts/setup redis
	$(BUILD) -o bin/ ./examples/demo
	bin/demo

# `make lint` runs go vet. jslint also brings htmx and Turbo.
# The race detector would only slow three kinds of test: e2e, whose subject is other processes, those of the
# queue that make one call at a time, and those of the estimate, which is arithmetic.
test:
	@scripts/setup cc redis nginx caddy chromium php ab wrk curl jq prometheus promtool jslint
	go test -vet=off ./e2e/... ./internal/queue ./internal/estimate
	go test -race -vet=off $$(go list ./... | grep -v -e /e2e -e '/queue$$' -e '/estimate$$')
	go test -race -vet=off ./internal/queue -run 'Memory|AnotherNode|Background|Remembered'
	cd bench && go test -vet=off ./...

lint:
	@scripts/setup golangci-lint luacheck jslint
	scripts/lint

bench: build
	@scripts/setup redis wrk
	cd bench && go run .

chaos:
	@scripts/setup redis
	go test -count=1 -timeout=1h ./internal/queue -rapid.checks=300
	ADMIT_CHAOS=long go test -count=1 -timeout=2h -v ./e2e/chaos

dist:
	scripts/dist "$(VERSION)" env $(BUILD)
