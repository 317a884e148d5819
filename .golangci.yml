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
  settings:
    gocritic:
      disabled-checks:
        - appendAssign # buffers are handed on under other names on purpose
        - mapKey       # tests have keys with spaces around them
    misspell:
      ignore-rules: [ammount] # what tests misspell on purpose
    errcheck:
      # A command whose standard error cannot be written has nobody left to tell.
      exclude-functions: [fmt.Fprintf(os.Stderr), fmt.Fprintln(os.Stderr)]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
