# shellcheck shell=bash
# What the CI scripts share. Source it from the checkout's root.

TOOLS=${XDG_CACHE_HOME:-$HOME/.cache}/loopx-ci
export LOOPX=${LOOPX:-${CARGO_TARGET_DIR:-$PWD/target}/debug/loopx}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Installs the Debian packages that are missing.
apt_install() {
  local package missing=()
  for package; do
    dpkg-query -W -f='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  [ ${#missing[@]} = 0 ] && return
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >&2
}

# venv NAME REQUIREMENT...: prints the folder of a virtual environment that has them.
venv() {
  local folder=$TOOLS/venv-$1
  shift
  if [ "$(cat "$folder/requirements" 2>/dev/null)" != "$*" ]; then
    python3 -c 'import ensurepip' 2>/dev/null || apt_install python3 python3-venv || return
    python3 -m venv --clear "$folder" >&2 || return
    "$folder/bin/pip" install --quiet --disable-pip-version-check "$@" >&2 || return
    echo "$*" >"$folder/requirements"
  fi
  echo "$folder"
}

# cargo_tool NAME VERSION: prints the path of a cargo plugin, prebuilt from conda-forge where that can be had.
cargo_tool() {
  local folder=$TOOLS/$1-$2
  if [ ! -x "$folder/bin/$1" ]; then
    micromamba create --quiet --yes --prefix "$folder" --channel conda-forge "$1=$2" >&2 ||
      cargo install --locked --root "$folder" "$1@$2" >&2 || return
  fi
  echo "$folder/bin/$1"
}
