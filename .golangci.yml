version: "2"

run:
  build-tags: [helm]

formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/spillway-reports/spillway]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - modernize
    - nilnesserr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  exclusions:
    presets: [std-error-handling]
  settings:
    depguard:
      # Imports point one way. docs/architecture.md has the order.
      rules:
        public-packages-stay-light:
          list-mode: strict
          files: ["**/wire/*.go", "**/client/*.go", "!$test"]
          allow: [$gostd, github.com/spillway-reports/spillway/wire]
        only-queue-knows-asynq:
          files: ["$all", "!**/internal/queue/*.go"]
          deny: [{pkg: github.com/hibiken/asynq}]
        only-app-and-cli-read-settings:
          files: ["**/internal/**/*.go", "!**/internal/app/*.go", "!**/internal/cli/*.go", "!**/internal/testenv/*.go", "!$test"]
          deny: [{pkg: github.com/spillway-reports/spillway/internal/config}]
        the-api-cannot-reach-the-source:
          files: ["**/internal/httpapi/*.go"]
          deny: [{pkg: github.com/spillway-reports/spillway/internal/source}, {pkg: github.com/spillway-reports/spillway/internal/worker}]
        reports-knows-no-caller:
          files: ["**/internal/reports/*.go", "!$test"]
          deny:
            - pkg: github.com/spillway-reports/spillway/internal/httpapi
            - pkg: github.com/spillway-reports/spillway/internal/source
            - pkg: github.com/spillway-reports/spillway/internal/storage
            - pkg: github.com/spillway-reports/spillway/internal/schedules
            - pkg: github.com/spillway-reports/spillway/internal/sweeper
            - pkg: github.com/spillway-reports/spillway/internal/webhooks
            - pkg: github.com/spillway-reports/spillway/internal/worker
        tenants-knows-no-report:
          files: ["**/internal/tenants/*.go", "!$test"]
          deny: [{pkg: github.com/spillway-reports/spillway/internal/reports}, {pkg: github.com/spillway-reports/spillway/internal/spec}]
        formats-know-no-sql-s3-or-http:
          files: ["**/internal/format/*.go", "**/internal/pgvalue/*.go", "**/internal/spec/*.go", "**/internal/catalog/*.go", "!$test"]
          deny:
            - pkg: net/http
            - pkg: github.com/jackc/pgx
            - pkg: github.com/minio
            - pkg: github.com/spillway-reports/spillway/internal/controldb
            - pkg: github.com/spillway-reports/spillway/internal/source
            - pkg: github.com/spillway-reports/spillway/internal/storage
