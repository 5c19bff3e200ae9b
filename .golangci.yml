version: "2"

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck and unused
  enable: [errorlint, misspell, nolintlint, revive, unconvert]
  exclusions:
    # Allows an unchecked Close or Fprint.
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-parallel-runners: true
