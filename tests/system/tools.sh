# shellcheck shell=bash
# Sourced by tests/system/run and .ci/run: puts every program that the system tests need on PATH.

system_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
export SYSTEM_TOOLS=${SYSTEM_TOOLS:-$system_dir/../../.tools}
mkdir -p "$SYSTEM_TOOLS"
SYSTEM_TOOLS=$(cd "$SYSTEM_TOOLS" && pwd)

PATH=$SYSTEM_TOOLS/bin:$PATH:/usr/sbin
# Debian keeps the PostgreSQL server programs off PATH.
postgres_bin() { compgen -G '/usr/lib/postgresql/*/bin' | sort -V | tail -n 1 || true; }

have() { command -v "$1" >/dev/null; }

fail() {
  echo "error: $*" >&2
  exit 1
}

# debian_install PACKAGE...
debian_install() {
  if [[ $EUID != 0 ]] || ! have apt-get; then
    fail "missing programs. Install them; on Debian: sudo apt-get install $*"
  fi
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

# conda_install PACKAGE PROGRAM...
conda_install() {
  local package=$1 prefix=$SYSTEM_TOOLS/conda/$2 program
  shift
  have micromamba || fail "$package is missing. Put it on PATH, or install micromamba to have it fetched."
  rm -rf "$prefix"
  micromamba create -q -y -p "$prefix" -c conda-forge "$package"
  mkdir -p "$SYSTEM_TOOLS/bin"
  for program; do ln -sf "$prefix/bin/$program" "$SYSTEM_TOOLS/bin/"; done
  hash -r
}

install_programs() {
  local missing=()
  have curl || missing+=(curl)
  have nginx || missing+=(nginx)
  have haproxy || missing+=(haproxy)
  have pgbouncer || missing+=(pgbouncer)
  have redis-server || missing+=(redis-server)
  have faketime || missing+=(faketime)
  have chromium || missing+=(chromium)
  have initdb || [[ -x $(postgres_bin)/initdb ]] || missing+=(postgresql)
  if ((${#missing[@]})); then debian_install "${missing[@]}"; fi
  have initdb || PATH=$(postgres_bin):$PATH

  have caddy || conda_install caddy caddy
  have temporal || conda_install temporalio-cli temporal
  if ! have node || (($(node -p 'parseInt(process.versions.node)') < 22)); then
    conda_install 'nodejs>=22' node npm npx
  fi
}

# install_venv NAME REQUIREMENTS
install_venv() {
  local venv=$SYSTEM_TOOLS/$1 requirements=$system_dir/$2
  cmp -s "$requirements" "$venv/requirements.txt" && return
  python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || fail "Python 3.11 or later is missing."
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
  "$venv/bin/pip" install -q --disable-pip-version-check -r "$requirements"
  cp "$requirements" "$venv/requirements.txt"
}

install_npm_packages() {
  local home=$SYSTEM_TOOLS/npm
  if ! cmp -s "$system_dir/package-lock.json" "$home/installed.json"; then
    mkdir -p "$home"
    cp "$system_dir"/package{,-lock}.json "$home"
    (cd "$home" && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error)
    cp "$system_dir/package-lock.json" "$home/installed.json"
  fi
  # Node looks for packages only in the folders above a script.
  [[ -L $system_dir/node_modules ]] || rm -rf "$system_dir/node_modules"
  ln -sfn "$home/node_modules" "$system_dir/node_modules"
}

install_tools() {
  install_programs
  install_venv python requirements.txt
  install_venv python-mcp1 requirements-mcp1.txt
  install_venv python-quic requirements-quic.txt
  install_npm_packages
  PATH=$SYSTEM_TOOLS/python/bin:$PATH:$SYSTEM_TOOLS/npm/node_modules/.bin
}
