# duckdb_arrow lets DuckDB read packages in place. Without it everything works, but loads more slowly.
TAGS := duckdb_arrow
LINT_VERSION := v2.16.0
LINT := .cache/golangci-lint-$(LINT_VERSION)/golangci-lint
PREFIX ?= /usr/local
# The tag of this commit, or else the coming release with the commit's time and id.
VERSION ?= $(shell git describe --tags --exact-match 2>/dev/null | sed 's/^v//' | grep . || \
	echo 0.1.0-dev$$(TZ=UTC git log -1 --date=format-local:%Y%m%d%H%M --format=.%cd.%h 2>/dev/null))
RELEASE = go build -tags $(TAGS) -trimpath -ldflags '-s -w -X freshet/internal/app.Version=$(VERSION)' -o .cache/release/freshet ./cmd/freshet

.PHONY: build install dist try-dist demo test quick fuzz soak teeth kept lint bench

build:
	go build -tags $(TAGS) -o bin/freshet ./cmd/freshet

install:
	$(RELEASE)
	install -d $(DESTDIR)$(PREFIX)/bin && install .cache/release/freshet $(DESTDIR)$(PREFIX)/bin/freshet

dist:
	$(RELEASE)
	rm -rf dist && packaging/build .cache/release/freshet dist

try-dist: dist
	packaging/try dist --clone

demo: build
	bin/freshet demo

# Everything, on both engines. The second run covers the way in that a plain "go build" takes.
test:
	scripts/install-test-servers
	go test -count=1 -timeout 30m -tags $(TAGS) ./...
	go test -count=1 -short ./internal/warehouse/...

# For daily work: the embedded engine only, and fewer random histories.
quick:
	go test -tags $(TAGS) -short ./...

# Runs each fuzz target in turn. The ordinary tests run their seeds, and whatever a run has left in testdata/fuzz.
FUZZTIME ?= 20s
fuzz:
	grep -ro '^func Fuzz[A-Za-z]*' --include='*_test.go' internal | sed 's|/[^/]*:func | |' | while read -r folder target; do \
		go test -tags $(TAGS) ./$$folder -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) || exit; done

# Writes the data of the present format, which later releases have to open and restore. A released one is never rewritten.
kept:
	go test -count=1 -tags $(TAGS) ./test/e2e -run TestTheDataOfEveryFormat -keep format-$(words $(wildcard internal/control/migrations/*.sql))-$(words $(wildcard internal/warehouse/migrations/*.sql))

# The simulation at length, and then the binary through at least KILLS kills. See docs/guarantees.md.
SEED ?= 1
KILLS ?= 1000
soak: build
	scripts/install-test-servers
	go test -count=1 -tags $(TAGS) -timeout 2h -v ./test/simulation -seed $(SEED) -deep -binary $(abspath bin/freshet) -kills $(KILLS)

# Breaks Freshet in one way after another, and fails unless the tests notice each.
teeth:
	scripts/install-test-servers
	go test -count=1 -timeout 1h -v ./test/simulation/teeth -bite

lint: $(LINT)
	go vet ./...
	go vet -tags $(TAGS) ./...
	go test ./test/architecture
	$(LINT) run --build-tags $(TAGS) ./...

$(LINT):
	GOBIN=$(abspath $(dir $(LINT))) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

# BENCH takes flags, as in: make bench BENCH="-only bulk -systems freshet,postgres"
bench: build
	scripts/install-test-servers --peers
	go run ./bench $(BENCH)
