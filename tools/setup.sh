# Installs what a job of `./dev` needs. Sourced, from the root of the checkout.
# shellcheck shell=bash

readonly CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/telesym
readonly GENERATORS=$CACHE/generators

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

# Prints what .bazelrc cannot hold, since only some versions of Bazel or compilers need or take it.
toolchain_flags() {
  # Bazel 7 would download modules.
  [[ $(bazel --version 2>/dev/null) != "bazel 7"* ]] || echo 'common --noenable_bzlmod'
  # Clang 19 reports libstdc++ 12's own use of a deprecated function, in std::stable_sort.
  [[ ${CC:-} != *clang* ]] || echo 'build --copt=-Wno-deprecated-declarations'
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

is_debian_12() {
  grep -qsx 'ID=debian' /etc/os-release && grep -qsx 'VERSION_ID="12"' /etc/os-release
}

# Debian 12 has LLVM 22 only among its security updates, which a minimal system does not list.
# Debian's mirrors keep those beside the main archive.
need_security_updates() {
  [[ -z $(apt-get indextargets 'Codename: bookworm-security') ]] || return 0
  local mirror list=/etc/apt/sources.list.d/bookworm-security.list
  mirror=$(apt-get indextargets 'Codename: bookworm' 'Label: Debian' | sed -n 's/^Repo-URI: //p')
  mirror=${mirror%%$'\n'*}
  echo "dev: adding Debian's security updates, which have LLVM 22, in $list" >&2
  echo "deb ${mirror%/}-security bookworm-security main" | as_root tee "$list" >/dev/null
  as_root apt-get -qq update >&2 || {
    as_root rm "$list"
    die "add bookworm-security to apt's sources, and run again"
  }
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
  [[ ${missing[*]} != *-22* ]] || need_security_updates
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

# Names MinIO's program in MINIO. Fails if it cannot be installed.
need_minio() {
  (need_conda minio) && export MINIO=$CACHE/conda/minio/bin/minio
}

# need_pypi JOB: downloads the job's wheels into $CACHE/pypi/JOB. Fails if they cannot be had.
need_pypi() {
  local wanted folder=$CACHE/pypi/$1
  mapfile -t wanted < <(listed tools/pypi.txt "$1")
  [[ $(cat "$folder/wanted" 2>/dev/null) != "${wanted[*]}" ]] || return 0
  echo "dev: downloading ${wanted[*]}" >&2
  rm -rf "$folder"
  /usr/bin/python3 -m pip download --quiet --no-deps --only-binary :all: --dest "$folder" \
    "${wanted[@]}" >&2 || return 1
  echo "${wanted[*]}" >"$folder/wanted"
}

# need_go: puts first on PATH a Go that builds client/go.
need_go() {
  need_conda go-1.26 || return 1
  PATH=$CACHE/conda/go-1.26/bin:$PATH
  unset GOROOT
  # With -trimpath, the tests and the linters share what they compile, wherever the files are.
  export GOFLAGS=-trimpath GOWORK=off GOCACHE=$CACHE/go/build GOMODCACHE=$CACHE/go/modules
  # A module cache is otherwise read-only, and hard to delete.
  GOFLAGS+=" -modcacherw -buildvcs=false"
}

# need_go_libraries: downloads and compiles what client/go depends on, so that tests need no network.
need_go_libraries() {
  # Unlike `go mod download`, this fetches all that a dependent module's `go mod tidy` reads.
  go -C client/go list -e -deps -test all >/dev/null &&
    go -C client/go build google.golang.org/grpc
}

# need_generators: puts protoc's plugins in $GENERATORS/bin, which is also a Python environment.
need_generators() {
  need_go && need_pypi stubs || return 1
  if ! cmp -s "$CACHE/pypi/stubs/wanted" "$GENERATORS/wanted"; then
    /usr/bin/python3 -m venv --clear --without-pip "$GENERATORS" &&
      /usr/bin/python3 -m pip --python "$GENERATORS/bin/python" install --quiet --no-index \
        --no-compile "$CACHE"/pypi/stubs/*.whl >&2 &&
      cp "$CACHE/pypi/stubs/wanted" "$GENERATORS" || return 1
  fi
  GOBIN=$GENERATORS/bin go -C tools/stubs install tool
}
