version: "2"

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gosec, misspell, nolintlint, revive, unconvert]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: _test\.go$, linters: [gosec]}
      - {path: _test\.go$, linters: [revive], text: "^(unused-parameter|context-as-argument)"}
  settings:
    gosec:
      # Unchecked errors are errcheck's. The rest fire on every conversion, and
      # on every path, command, URL and log line that the operator supplies.
      excludes: [G104, G115, G204, G304, G702, G703, G704, G706]
    nolintlint: {require-explanation: true, require-specific: true}

    # Who may import whom. Tests are exempt, and the compiler forbids cycles.
    depguard:
      rules:
        security: # The gate needs only the standard library.
          files: ["${base-path}/security/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        engine: # The engine touches nothing.
          files: ["${base-path}/internal/{engine,yamlfile,problem,text,local,seal,sse}/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/weir/weir/}, {pkg: go.temporal.io}, {pkg: database/sql}]
          allow: [github.com/weir/weir/security, github.com/weir/weir/internal/engine, github.com/weir/weir/internal/text]
        store-and-adapters: # They know the engine's types, and no more.
          files: ["${base-path}/internal/{store,adapter}/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/weir/weir/}]
          allow: [github.com/weir/weir/security, github.com/weir/weir/internal/engine, github.com/weir/weir/internal/text, github.com/weir/weir/internal/local, github.com/weir/weir/internal/adapter]
        record: # It only reads the store.
          files: ["${base-path}/internal/record/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/weir/weir/}]
          allow: [github.com/weir/weir/security, github.com/weir/weir/internal/engine, github.com/weir/weir/internal/text, github.com/weir/weir/internal/store]
        protocols: # They reach runs only through the gateway, which knows whose they are.
          files: ["${base-path}/internal/gateway/*/**", "!$test"]
          deny: [{pkg: github.com/weir/weir/starter}, {pkg: github.com/weir/weir/internal/store}, {pkg: github.com/weir/weir/internal/record}, {pkg: go.temporal.io}]
        library: # What a user's program links has no demo, command or Temporal server in it.
          files: [$all, "!${base-path}/{cmd,tests,bench}/**", "!${base-path}/internal/{demo,app,cli,testenv}/**", "!$test"]
          deny: [{pkg: github.com/weir/weir/internal/demo}, {pkg: github.com/weir/weir/internal/app}, {pkg: github.com/weir/weir/internal/cli}, {pkg: github.com/weir/weir/internal/testenv}, {pkg: go.temporal.io/server}]
        agents: # The shipped agents and the examples use only what a user can.
          files: ["${base-path}/{agents,examples}/**", "!$test"]
          deny: [{pkg: github.com/weir/weir/internal}]

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
