# shellcheck shell=bash
# What the scripts share: installing packages, building, and a private PostgreSQL to run.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
scratch=$(mktemp -d)
chmod 755 "$scratch"
# The ids of a script's background jobs, which must not outlive it.
background=()
trap 'kill "${background[@]}" 2>/dev/null || true; stop_server; rm -rf "$scratch"' EXIT

install_packages() {
  (($# > 0)) || return 0
  echo "Installing missing packages: $*"
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  "${apt[@]}" update
  "${apt[@]}" install -y --no-install-recommends "$@" >/dev/null
}

has_gpu() {
  nvidia-smi -L >/dev/null 2>&1
}

has_header() {
  echo "#include <$1>" | c++ -std=c++17 -E -x c++ - >/dev/null 2>&1
}

# Sets PG_CONFIG.
install_build_packages() {
  local missing=() pg_config=${PG_CONFIG:-pg_config}
  command -v make >/dev/null && command -v c++ >/dev/null || missing+=(build-essential)
  has_header tbb/parallel_for.h || missing+=(libtbb-dev)
  [[ -d /usr/include/thrust || -x /usr/local/cuda/bin/nvcc ]] || command -v nvcc >/dev/null ||
    missing+=(libthrust-dev)
  command -v "$pg_config" >/dev/null || missing+=(postgresql)
  install_packages "${missing[@]}"

  missing=()
  local major
  major=$("$pg_config" --version 2>/dev/null | grep -oE '[0-9]+' | head -1) ||
    major=$(find /usr/lib/postgresql -mindepth 1 -maxdepth 1 -printf '%f\n' | sort -n | tail -1)
  if ((major < 15)); then
    echo "gpugraph needs PostgreSQL 15 or later, not $major. Set PG_CONFIG to a newer one." >&2
    exit 1
  fi
  [[ -x $("$pg_config" --bindir 2>/dev/null)/initdb ]] || missing+=("postgresql-$major")
  [[ -f $("$pg_config" --includedir-server 2>/dev/null)/postgres.h ]] ||
    missing+=("postgresql-server-dev-$major")
  install_packages "${missing[@]}"
  export PG_CONFIG=$pg_config
}

# Sets PYTHON to an interpreter that has these modules.
install_python_packages() {
  local module missing=()
  PYTHON=${PYTHON:-python3}
  "$PYTHON" -c "import $(IFS=, && echo "$*")" 2>/dev/null && return
  PYTHON=/usr/bin/python3
  for module; do
    "$PYTHON" -c "import $module" 2>/dev/null || missing+=("python3-$module")
  done
  install_packages "${missing[@]}"
}

# The oldest version of a dependency that the Python package allows.
oldest() {
  grep -oP "\"$1>=\K[0-9.]+" "$root/python/pyproject.toml"
}

# Copies enough of PostgreSQL under a folder that it runs from there, without gpugraph.
copy_postgres() {
  local folder bin
  for folder in $("$PG_CONFIG" --bindir --pkglibdir --sharedir | sed 's/^.* = //'); do
    mkdir -p "$1$folder"
    cp -rsf "$folder/." "$1$folder"
  done
  find "$1" -name 'gpugraph*' -prune -exec rm -r {} +
  # These find the other folders from their own real paths.
  bin=$("$PG_CONFIG" --bindir)
  cp --remove-destination "$bin"/{postgres,initdb,pg_ctl,pg_config} "$1$bin"
}

# Makes the engines under test run under GPUGRAPH_ENGINE_WRAPPER, such as a profiler. Some tests of
# the CUDA engine start the CPU's to compare with, and CUDA's tools fail on that one.
wrap_engines() {
  local device engine
  for device in ${GPUGRAPH_DEVICES:-cpu cuda}; do
    engine=$GPUGRAPH_PKGLIBDIR/gpugraph-$device
    [[ -e $engine ]] || continue
    mv "$engine" "$engine.real"
    printf '#!/bin/sh\nexec %s %s "$@"\n' "$GPUGRAPH_ENGINE_WRAPPER" "$engine.real" >"$engine"
    chmod +x "$engine"
  done
}

# A private copy of PostgreSQL to install into: that needs no root, and leaves no trace on the real
# one. With GPUGRAPH_STAGE set but empty it is PG_CONFIG's own, for builds that cannot be moved.
make_stage() {
  GPUGRAPH_STAGE=${GPUGRAPH_STAGE-$scratch/stage}
  GPUGRAPH_BINDIR=$GPUGRAPH_STAGE$("$PG_CONFIG" --bindir)
  GPUGRAPH_PKGLIBDIR=$GPUGRAPH_STAGE$("$PG_CONFIG" --pkglibdir)
  export GPUGRAPH_STAGE GPUGRAPH_BINDIR GPUGRAPH_PKGLIBDIR
  umask 022
  [[ -z $GPUGRAPH_STAGE ]] || copy_postgres "$GPUGRAPH_STAGE"
}

build_and_stage() {
  make_stage
  echo "Building with $(nproc) jobs"
  make -C "$root" -s -j"$(nproc)" install DESTDIR="$GPUGRAPH_STAGE"
  [[ -z ${GPUGRAPH_ENGINE_WRAPPER-} ]] || wrap_engines
}

# PostgreSQL refuses to run as root.
as_server() {
  local as_owner=()
  ((EUID != 0)) || as_owner=(runuser -u nobody --)
  (cd "$scratch/server" && "${as_owner[@]}" "$GPUGRAPH_BINDIR/$1" "${@:2}")
}

# Starts a throwaway server from the stage, and points the client programs at its socket.
start_server() {
  mkdir -m 700 "$scratch/server"
  ((EUID != 0)) || chown nobody "$scratch/server"
  export PGHOST=$scratch/server PGPORT=5432 PGUSER=postgres PGDATABASE=postgres
  unset PGHOSTADDR PGSERVICE
  as_server initdb -D data -U postgres -A trust -E UTF8 --no-locale --no-sync >/dev/null
  as_server pg_ctl -s -D data -l log start \
    -o "-k $PGHOST -c listen_addresses= -c shared_buffers=256MB -c fsync=off"
}

stop_server() {
  [[ ! -e $scratch/server/data/postmaster.pid ]] || as_server pg_ctl -s -D data -m immediate stop
  rm -rf "$scratch/server"
}
