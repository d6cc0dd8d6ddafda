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

    # A package imports only from the rows above its own. Tests are exempt.
    # A name ending in $ stands for that package without those below it.
    depguard:
      rules:
        row-01:
          files: ["${base-path}/security/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        row-02:
          files: ["${base-path}/internal/{problem,text,local}/**", "!$test"]
          <<: &layered
            list-mode: lax
            deny: [{pkg: github.com/weir/weir, desc: a package imports only from the rows above its own in .golangci.yml}]
          allow: [&security github.com/weir/weir/security$, &text github.com/weir/weir/internal/text]
        row-03:
          files: ["${base-path}/security/{guard,token}/**", "!$test"]
          <<: *layered
          allow: [*security, &problem github.com/weir/weir/internal/problem, *text]
        row-04:
          files: ["${base-path}/internal/spec/**", "!$test"]
          <<: *layered
          allow: [*security, *problem, *text, &guard github.com/weir/weir/security/guard, &token github.com/weir/weir/security/token]
        row-05:
          files: ["${base-path}/graph/*.go", "!$test"]
          <<: *layered
          allow: [*security, *problem, *text, *guard, *token, &spec github.com/weir/weir/internal/spec]
        row-06:
          files: ["${base-path}/internal/{wire,model}/**", "!$test"]
          <<: *layered
          allow: [*security, *problem, *text, *guard, *token, *spec, &graph github.com/weir/weir/graph$]
        row-07:
          files: ["${base-path}/internal/store/**", "!$test"]
          <<: *layered
          allow: [*security, *problem, *text, *guard, *token, *spec, *graph,
            &wire github.com/weir/weir/internal/wire, &model github.com/weir/weir/internal/model]
        row-08:
          files: ["${base-path}/{internal/interp,internal/host,activities}/**", "!$test"]
          <<: *layered
          allow: [*security, *problem, *text, *guard, *token, *spec, *graph, *wire, *model,
            &store github.com/weir/weir/internal/store, &host github.com/weir/weir/internal/host]
        row-09:
          files: ["${base-path}/workflows/**", "!$test"]
          <<: *layered
          allow: [*security, *problem, *text, *guard, *token, *spec, *graph, *wire, *model, *store,
            &interp github.com/weir/weir/internal/interp, &activities github.com/weir/weir/activities]
        row-10:
          files: ["${base-path}/starter/**", "!$test"]
          <<: *layered
          allow: [*security, *problem, *text, *guard, *token, *spec, *graph, *wire, *model, *store, *interp, *activities,
            &workflows github.com/weir/weir/workflows, &local github.com/weir/weir/internal/local]
        row-11:
          files: ["${base-path}/worker/**", "!$test"]
          <<: *layered
          allow: [*security, *problem, *text, *guard, *token, *spec, *graph, *wire, *model, *store, *interp, *activities, *workflows,
            *host, *local, &starter github.com/weir/weir/starter]
        row-12:
          files: ["${base-path}/{security/authserver,weirtest}/**", "${base-path}/graph/*/**", "!$test"]
          <<: *layered
          allow: [*security, *problem, *text, *guard, *token, *spec, *graph, *wire, *model, *store, *interp, *activities, *workflows, *starter,
            *host, *local, &worker github.com/weir/weir/worker, github.com/weir/weir/graph/, github.com/weir/weir/internal/mcpclient,
            github.com/weir/weir/internal/inproc, github.com/weir/weir/internal/fakemodel]
        row-13: # The shipped agents use only what a user can.
          files: ["${base-path}/agents/**", "!$test"]
          <<: *layered
          allow: [*activities, *workflows, *starter, *worker,
            github.com/weir/weir/security, github.com/weir/weir/graph, github.com/weir/weir/weirtest, github.com/weir/weir/agents]
        row-14: # The rest of internal/, and the commands, may also import each other.
          files: ["${base-path}/{internal,cmd}/**", "!$test"]
          deny: [{pkg: github.com/weir/weir/tests, desc: tests/ is the last row}]
        server:
          files: [$all, "!${base-path}/internal/devserver/**"]
          deny:
            - {pkg: go.temporal.io/server, desc: only internal/devserver embeds the server}
            - {pkg: github.com/temporalio/ui-server, desc: only internal/devserver embeds the UI}
        public:
          files: [$all, "!${base-path}/{internal,cmd,tests,bench}/**", "!$test"]
          deny: [{pkg: github.com/weir/weir/internal/devserver, desc: a user's worker must not link the Temporal server}]

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
