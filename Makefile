# docs/testing.md describes these targets.

# Where the real stack runs: "compose" if a Docker engine answers, else "processes".
ifndef STACK
STACK := $(shell docker info >/dev/null 2>&1 && docker compose version >/dev/null 2>&1 && echo compose || echo processes)
endif

TEST_FLAGS := $(if $(RACE),-race)
E2E_FLAGS := $(TEST_FLAGS) $(if $(filter compose,$(STACK)),-tags compose)

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
PLATFORMS := linux_amd64 linux_arm64 darwin_amd64 darwin_arm64

.PHONY: build dist image generate test test-unit test-e2e test-manifests lint soak bench up down bin/stack

build:
	CGO_ENABLED=0 go build -trimpath -o bin/outbox-router ./cmd/outbox-router

dist:
	rm -rf dist
	$(MAKE) $(PLATFORMS:%=dist/outbox-router_$(VERSION)_%.tar.gz)
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) *.tar.gz > SHA256SUMS

# Messages point into docs/, so it goes along.
dist/outbox-router_$(VERSION)_%.tar.gz: FOLDER = $(@:.tar.gz=)
dist/outbox-router_$(VERSION)_%.tar.gz:
	CGO_ENABLED=0 GOOS=$(firstword $(subst _, ,$*)) GOARCH=$(lastword $(subst _, ,$*)) \
		go build -trimpath -ldflags='-s -w -X main.version=$(VERSION)' -o $(FOLDER)/outbox-router ./cmd/outbox-router
	cp internal/config/outbox-router.schema.json $(FOLDER)
	git ls-files '*.md' docs monitoring connect-config deploy/kubernetes ':!*.go' ':!*/go.*' ':!*/testdata/*' | tar -cf - -T - | tar -xf - -C $(FOLDER)
	tar -czf $@ -C dist $(notdir $(FOLDER))
	rm -r $(FOLDER)

image:
	docker build --build-arg VERSION=$(VERSION) -t outbox-router .

generate:
	go test ./internal/config -run TestTheSchemaIsThatOfTheCode -update

test: test-unit test-e2e

test-unit:
	go test $(TEST_FLAGS) ./...

# Verbose, or go test would hide the list of tests that were left out.
# Three at a time whatever the cores: the tests mostly wait, and some start several JVMs.
# The faults on three brokers take five minutes more, so they run only when RUN names them.
test-e2e:
	cd e2e && go test $(E2E_FLAGS) $$(go list ./... | grep /e2e/)
	cd e2e && go test $(E2E_FLAGS) -v -count=1 -parallel=3 -timeout=30m $(if $(RUN),-run '$(RUN)',-skip ThreeBrokers) .

# A module of its own, because Kubernetes' types are slow to compile.
test-manifests:
	cd deploy/kubernetes/check && go test -count=1 .

lint:
	go vet ./...
	golangci-lint run ./...
	cd e2e && go vet ./... && go vet -tags compose ./...
	cd e2e && golangci-lint run ./...

soak: build
	cd e2e && go run ./cmd/soak $(ARGS)

bench: build bin/stack
	$(if $(KEEP),bin/stack up -bare)
	cd e2e && go run ./bench $(if $(KEEP),-kept) $(ARGS)

bin/stack:
	cd e2e && go build -o ../$@ ./cmd/stack

ifeq ($(STACK),compose)
up:
	docker compose up --build --wait
	@cat deploy/compose/next-steps.txt
else
up: build bin/stack
	@bin/stack up
endif

down:
	@if [ -x bin/stack ]; then bin/stack down; fi
	$(if $(filter compose,$(STACK)),docker compose down --volumes)
