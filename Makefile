# "go test ./..." needs only Go. The other tests need the programs that .ci/run installs.

LINT_VERSION := v2.15.0
# Outside the checkout, so that every clone shares one build.
LINT := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/bawab/golangci-lint-$(LINT_VERSION)/golangci-lint
PKG := ./...

.PHONY: build test race outside n8n faults bench lint snapshot

build:
	CGO_ENABLED=0 go build -trimpath -o bawab ./cmd/bawab

test:
	go test $(PKG)

race:
	go test -race -timeout 20m $(PKG)

# Against PostgreSQL, Chromium, PHP, Node.js, OpenSSL, promtool and an ACME server.
outside:
	go test -tags outside -timeout 20m $(PKG)

# The shipped workflows on real n8n. The first run installs it: 5 minutes and 3 GB.
n8n:
	bin=$$(e2e/testdata/n8n/install.sh) && PATH="$$bin:$$PATH" go test -tags n8n -count 1 -timeout 20m -run N8n ./e2e

# On Linux, as root or under "unshare -rm": one test mounts a small disk.
# It takes about 30 minutes, or 2 with FAULTS=-short.
faults:
	go test ./internal/store/pebble -count 1 -run 'PowerLoss|Failing|LowDisk'
	go test ./bench/faults -tags faults -count 1 -v -timeout 1h $(FAULTS)
	CGO_ENABLED=0 go test ./e2e -count 1 -run 'ClientCertificate|ForwardedAddress|EverySecretRotates' $(if $(FAULTS),,-bench 'Flood|LargeBatches' -benchtime 1x)

bench:
	go run ./bench

lint: $(LINT)
	$(LINT) run $(PKG)

$(LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

# Every release file, in dist/. Nothing is published.
snapshot:
	goreleaser release --snapshot --clean
