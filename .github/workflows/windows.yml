# Runs the enforcement suite on real Windows, which Wine cannot stand in for.
name: windows
on:
  push:
  pull_request:
  workflow_dispatch:
permissions:
  contents: read
jobs:
  enforcement:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-2022, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: go test -v ./enforce_windows/... ./internal/service ./internal/service/control
      - if: ${{ !cancelled() }}
        run: go run ./cmd/paddock doctor
