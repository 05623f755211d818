# shellcheck shell=bash
# Sourced by scripts that need one of the conda environments listed in third_party/*_environment.txt.

weft_root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
weft_home=${WEFT_HOME:-$HOME/.cache/weft}

# Creates $weft_home/NAME, unless it already holds the listed packages.
ensure_environment() (
  packages=$weft_root/third_party/$1_environment.txt prefix=$weft_home/$1
  cmp -s "$packages" "$prefix/packages.txt" && exit
  mkdir -p "$weft_home"
  exec 9>"$prefix.lock"
  flock 9
  cmp -s "$packages" "$prefix/packages.txt" && exit
  client=$(type -P micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}" | head -n 1) || true
  if [[ -z $client ]]; then
    echo "weft: found no micromamba, mamba or conda. Micromamba is one file and needs no root:" >&2
    echo "      https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2
    exit 1
  fi
  echo "weft: creating the $1 environment in $prefix" >&2
  rm -rf "$prefix"
  "$client" create --yes --prefix "$prefix" --override-channels --channel conda-forge --file "$packages" >&2
  cp "$packages" "$prefix/packages.txt"
)
