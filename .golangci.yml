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
    # Decisions do no I/O. A test in docs/ holds the order of our own packages.
    depguard:
      rules:
        event:
          files: ["**/event/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        router:
          files: ["**/router/**", "!$test"]
          deny:
            - {pkg: github.com/outboxrouter/outbox-router/schema/registry, desc: router does no I/O}
            - {pkg: github.com/twmb/franz-go, desc: router does no I/O}
            - {pkg: net, desc: router does no I/O}
            - {pkg: os, desc: router does no I/O}
        deadletter:
          files: ["**/router/deadletter/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/outboxrouter/outbox-router/event]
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
