version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gochecknoglobals
    - gochecknoinits
    - gocritic
    - gocyclo
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    gocyclo:
      min-complexity: 22
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    # Imports point one way: docs/architecture.md has the order.
    depguard:
      rules:
        event:
          files: ["**/event/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        schema:
          files: ["**/schema/**", "!$test"]
          deny:
            - {pkg: github.com/outboxrouter/outbox-router/router, desc: schema comes before router}
            - {pkg: github.com/outboxrouter/outbox-router/internal, desc: schema comes before internal}
        router:
          files: ["**/router/**", "!$test"]
          deny:
            - {pkg: github.com/outboxrouter/outbox-router/internal, desc: router comes before internal}
            - {pkg: github.com/outboxrouter/outbox-router/schema/registry, desc: router does no I/O}
            - {pkg: github.com/twmb/franz-go, desc: router does no I/O}
            - {pkg: net, desc: router does no I/O}
            - {pkg: os, desc: router does no I/O}
        deadletter:
          files: ["**/router/deadletter/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/outboxrouter/outbox-router/event]
        executor:
          files: ["**/internal/relay/*.go", "**/internal/letters/*.go", "**/internal/scan/*.go", "**/internal/waits/*.go", "!$test"]
          deny:
            - {pkg: github.com/outboxrouter/outbox-router/internal/stream, desc: the relay does not know its drivers}
            - {pkg: github.com/outboxrouter/outbox-router/internal/dlq, desc: the relay does not know its drivers}
            - {pkg: github.com/outboxrouter/outbox-router/internal/audit, desc: the relay does not know its drivers}
            - {pkg: github.com/outboxrouter/outbox-router/internal/poller, desc: the relay does not know its drivers}
        reports:
          files: ["**/internal/**", "!**/internal/health/**", "!**/internal/doctor/**", "!**/internal/web/**", "!**/internal/config/**", "!**/internal/app/**", "!**/internal/demo/**", "!$test"]
          deny:
            - {pkg: github.com/outboxrouter/outbox-router/internal/health, desc: reports come after drivers and probes}
            - {pkg: github.com/outboxrouter/outbox-router/internal/doctor, desc: reports come after drivers and probes}
            - {pkg: github.com/outboxrouter/outbox-router/internal/web, desc: reports come after drivers and probes}
        wiring:
          files: ["**/internal/**", "!**/internal/app/**", "!**/internal/demo/**", "!$test"]
          deny:
            - {pkg: github.com/outboxrouter/outbox-router/internal/config, desc: "only app, demo and cmd read the configuration"}
            - {pkg: github.com/outboxrouter/outbox-router/internal/app, desc: only demo and cmd use the wiring}
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/outboxrouter/outbox-router]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
