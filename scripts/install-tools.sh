#!/usr/bin/env bash
# Installs what the tests ("servers") or the linter ("linter") need and this machine lacks.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PWD/bin:$PATH

linter_version=2.12.2

has() { command -v "$1" >/dev/null; }

install_servers() {
  local missing=() program
  for program in gcc redis-server sqlite3 chromium; do # gcc is for the race detector
    has "$program" || missing+=("$program")
  done
  [ ${#missing[@]} -gt 0 ] || return 0

  if has apt-get; then
    echo "Installing ${missing[*]} with apt-get, for the tests."
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
    has gcc || missing+=(libc6-dev)
    "${as_root[@]}" apt-get update -qq &&
      "${as_root[@]}" apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null &&
      return 0
  elif has brew && ! has redis-server; then
    echo "Installing redis with Homebrew, for the tests."
    brew install redis
  fi
  for program in "${missing[@]}"; do
    has "$program" || echo "$program is not installed: tests that need it are skipped, or fail with CI=true." >&2
  done
}

install_linter() {
  has golangci-lint && return 0
  echo "Installing golangci-lint $linter_version into bin/."
  if has micromamba; then # seconds, where compiling it takes minutes
    micromamba create -qy -p "$PWD/bin/linter" -c conda-forge "golangci-lint=$linter_version" &&
      ln -sf linter/bin/golangci-lint bin/golangci-lint &&
      return 0
  fi
  GOBIN=$PWD/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$linter_version"
}

case "${1:-}" in
servers) install_servers ;;
linter) install_linter ;;
*) echo "usage: $0 servers|linter" >&2 && exit 2 ;;
esac
