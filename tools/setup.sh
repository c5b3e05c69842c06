# Installs what a job of `./dev` needs. Sourced, from the root of the checkout.
# shellcheck shell=bash

readonly CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/telesym

die() {
  echo "dev: $*" >&2
  exit 1
}

# listed FILE JOB...: the packages that FILE lists for those jobs, one a line.
listed() {
  local file=$1 job
  shift
  for job; do
    awk -v job="$job" '$1 == job { for (i = 2; i <= NF; i++) print $i }' "$file"
  done | sort -u
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

is_debian_12() {
  grep -qsx 'ID=debian' /etc/os-release && grep -qsx 'VERSION_ID="12"' /etc/os-release
}

# need_packages JOB...
need_packages() {
  local package wanted missing=()
  mapfile -t wanted < <(listed tools/packages.txt "$@")
  for package in "${wanted[@]}"; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  if ((${#missing[@]} == 0)) || [[ -n ${TELESYM_SKIP_SETUP:-} ]]; then return; fi
  is_debian_12 || die "this is not Debian 12. Install your system's equivalents of these packages," \
    "then run again with TELESYM_SKIP_SETUP=1: ${missing[*]}"
  echo "dev: installing ${missing[*]}" >&2
  as_root apt-get -qq update >&2
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends \
    "${missing[@]}" >/dev/null
}

# need_conda JOB: puts the job's programs on PATH. Fails if they cannot be installed.
need_conda() {
  local wanted prefix=$CACHE/conda/$1
  mapfile -t wanted < <(listed tools/conda.txt "$1")
  if [[ $(cat "$prefix/wanted" 2>/dev/null) != "${wanted[*]}" ]]; then
    if ! command -v micromamba >/dev/null; then
      echo "dev: micromamba is needed to install ${wanted[*]} from conda-forge" >&2
      return 1
    fi
    echo "dev: installing ${wanted[*]}" >&2
    rm -rf "$prefix"
    micromamba create -qy -p "$prefix" --override-channels -c conda-forge "${wanted[@]}" >&2 ||
      return 1
    echo "${wanted[*]}" >"$prefix/wanted"
  fi
  PATH=$PATH:$prefix/bin
}
