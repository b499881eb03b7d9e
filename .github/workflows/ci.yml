name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    name: Lint, and every test on plain processes
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    container:
      image: golang:1.26-bookworm
      options: --init --shm-size=1g
    steps:
      - uses: actions/checkout@v4
      - name: Let git and Go read the checkout, which another user owns
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run

  containers:
    name: The image, the compose file, and the tests on containers
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      STACK: compose
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
          cache-dependency-path: "**/go.sum"
      - name: The image runs the demo, and not as root
        run: |
          make image
          test "$(docker run --rm --entrypoint id outbox-router -u)" = 65532
          docker run --rm --read-only outbox-router demo
      - run: make up
      - name: One event is routed, and one becomes a dead letter
        run: |
          docker compose exec -T postgres psql -v ON_ERROR_STOP=1 -U postgres outbox < deploy/compose/sample.sql
          for outcome in routed dead_lettered; do
            timeout 120 sh -c "until curl -fsS localhost:9464/metrics | grep 'events_total{outcome=\"$outcome\".* 1$'; do sleep 1; done"
          done
          docker compose exec -T router outbox-router verify
      - if: failure()
        run: docker compose logs --tail 100
      - run: make down
      # Under CI=true a test that needs plain processes would fail. The other job runs those.
      - run: make test-e2e CI=false

  release-files:
    name: The archives and the Kubernetes example
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the version comes from the tags
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
          cache-dependency-path: "**/go.sum"
      - run: make test-manifests dist
      - name: An archive runs outside the checkout
        run: |
          (cd dist && sha256sum --check SHA256SUMS)
          tar -xzf dist/*_linux_amd64.tar.gz -C "$RUNNER_TEMP" --strip-components 1
          cd "$RUNNER_TEMP" && ./outbox-router --version && ./outbox-router demo
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/
