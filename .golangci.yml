version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - gocritic
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    errcheck:
      # A command whose standard error cannot be written has nobody left to tell.
      exclude-functions: [fmt.Fprintf(os.Stderr), fmt.Fprintln(os.Stderr)]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
