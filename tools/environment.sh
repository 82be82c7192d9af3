# shellcheck shell=bash
# Makes and activates the conda environment for ./run.

say() { printf '==> %s\n' "$*" >&2; }

fail() {
  printf 'run: %s\n' "$*" >&2
  exit 1
}

# "cuda" where there is a driver that can run CUDA 13, else "cpu".
flavour_for_this_machine() {
  local version
  version=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null) || version=
  if [[ ! $version =~ ^([0-9]+)\. ]]; then
    echo cpu
  elif ((BASH_REMATCH[1] < 580)); then
    say "The NVIDIA driver is ${BASH_REMATCH[1]}, and the GPU needs 580 or newer: using the CPU"
    echo cpu
  else
    echo cuda
  fi
}

download_micromamba() {
  local target=$1
  local url=https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0/micromamba-linux-64
  local sha256=366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3
  say "Downloading micromamba"
  if command -v curl >/dev/null; then
    curl --fail --location --silent --show-error --output "$target.part" "$url"
  else
    wget --quiet --output-document "$target.part" "$url"
  fi || fail "Could not download $url with curl or wget. Put micromamba, mamba or conda on the PATH."
  if [[ $(sha256sum <"$target.part") != "$sha256  -" ]]; then
    rm "$target.part"
    fail "The download of $url has the wrong checksum, and was deleted."
  fi
  chmod +x "$target.part"
  mv "$target.part" "$target"
}

find_conda() {
  local own=$1/.run/micromamba name
  for name in micromamba mamba conda; do
    type -P "$name" && return
  done
  [[ -x $own ]] || download_micromamba "$own"
  echo "$own"
}

# The environment is made afresh when its files change, the checkout moves, or an earlier attempt
# was cut short.
ensure_environment() {
  local root=$1 flavour=$2 prefix=$3 build=$4
  local torch=$root/tools/torch-$flavour.txt wanted conda packages
  wanted=$({ echo "$prefix" && cat "$root/environment.yml" "$torch"; } | sha256sum)
  [[ -f $prefix/.complete && $(<"$prefix/.complete") == "$wanted" ]] && return

  [[ $(uname -sm) == "Linux x86_64" ]] || fail "The pinned environment is for x86-64 Linux."
  [[ $root != *[[:space:]]* ]] ||
    fail "conda's compilers do not work in a path with a space. Move the checkout from '$root'."
  conda=$(find_conda "$root")
  [[ $conda != "$root"/.run/* ]] || export MAMBA_ROOT_PREFIX=$root/.run/mamba

  # As arguments, since only those mean the same to micromamba, mamba and conda.
  mapfile -t packages < <(sed -n '/^dependencies:/,$s/^  - //p' "$root/environment.yml")
  [[ $flavour == cuda ]] || mapfile -t -O "${#packages[@]}" packages < <(grep -v '^#' "$torch")
  say "Making the environment in $prefix (once; it takes a few minutes)"
  rm -rf "$prefix" "$build"
  "$conda" create --yes --prefix "$prefix" --override-channels --channel conda-forge \
    "${packages[@]}" >&2 || fail "Could not make the environment."
  [[ $flavour == cpu ]] || install_from_pypi "$prefix" "$torch"
  echo "$wanted" >"$prefix/.complete"
}

install_from_pypi() {
  say "Installing ${2##*/} from PyPI"
  PYTHONNOUSERSITE=1 "$1/bin/python" -m pip install --no-compile --requirement "$2" >&2 ||
    fail "Could not install the packages from PyPI."
}

# After the checkout and the environment come the names of lists in tools/.
ensure_from_pypi() {
  local root=$1 prefix=$2 name list installed
  for name in "${@:3}"; do
    list=$root/tools/$name.txt installed=$prefix/.$name.txt
    cmp -s "$list" "$installed" && continue
    install_from_pypi "$prefix" "$list"
    cp "$list" "$installed"
  done
}

activate_environment() {
  local script
  export CONDA_PREFIX=$1 CUDA_PATH=$1 PATH=$1/bin:$PATH PYTHONNOUSERSITE=1
  unset CUDA_HOME CUDA_ROOT
  set +eu # the packages' own scripts are not written for these
  for script in "$1"/etc/conda/activate.d/*.sh; do
    # shellcheck source=/dev/null
    source "$script" >/dev/null
  done
  set -eu
  # These come after Meson's own options, and would overrule how much it optimises each part.
  CXXFLAGS=${CXXFLAGS//-O2/} CPPFLAGS=${CPPFLAGS//-D_FORTIFY_SOURCE=2 -O2/}
}
