# Builds are static. The race detector needs cgo, so tests keep the default.
BUILD     := CGO_ENABLED=0 go build -buildvcs=auto -trimpath -ldflags='-s -w'
VERSION   ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
# Tests with heavy dependencies of their own live in nested modules.
# e2e/sdk takes minutes to build and needs a llama-server, so it has its own target.
MODULES   := . $(filter-out e2e/sdk,$(patsubst %/go.mod,%,$(wildcard e2e/*/go.mod)))

export PATH := $(CURDIR)/bin:$(PATH)

.PHONY: build test test-sdk lint bench schema dist clean

build:
	$(BUILD) -o bin/gateway ./cmd/gateway

# Vetting is left to the linter, as it reads every dependency again.
test:
	@scripts/install-tools.sh servers
	@set -e; for module in $(MODULES); do (set -x; go test -C $$module -race -vet=off ./...); done

test-sdk:
	go test -C e2e/sdk -count=1 -v ./...

lint:
	@scripts/install-tools.sh linter
	@set -e; for module in $(MODULES); do (cd $$module; set -x; golangci-lint run ./...); done

bench:
	go run ./bench $(ARGS)

schema:
	go run ./cmd/gateway schema > config.schema.json

dist:
	rm -rf dist
	@set -e; for platform in $(PLATFORMS); do \
		name=turnout_$(VERSION)_$${platform%/*}_$${platform#*/}; \
		echo "dist/$$name.tar.gz"; \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} $(BUILD) -o dist/$$name/gateway ./cmd/gateway; \
		cp -R LICENSE README.md CHANGELOG.md config.schema.json deploy docs examples dist/$$name; \
		tar -C dist -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done
	cd dist && shasum -a 256 *.tar.gz > SHA256SUMS

clean:
	rm -rf bin dist
