# shellcheck shell=bash
# Installs what is missing, from Debian, without starting a service or touching a site's Slurm.

root=$(dirname "$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")")
build=${GPU_PROFILE_BUILD:-$root/build}

die() {
  echo "$0: $1" >&2
  exit 1
}

is_installed() { dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null | grep -x installed >/dev/null; }

# Usage: install_packages PACKAGE...
install_packages() {
  local package missing=()
  if ! command -v dpkg-query >/dev/null; then
    echo "$0: this is not Debian, so these are taken to be there: $*" >&2
    return
  fi
  for package; do is_installed "$package" || missing+=("$package"); done
  [[ ${#missing[@]} -gt 0 ]] || return 0
  echo "Installing ${missing[*]}" >&2
  local installer=("$root/scripts/lib/install-packages" "${missing[@]}")
  if [[ $EUID -ne 0 ]]; then
    command -v sudo >/dev/null || die "packages are missing; have root run: ${installer[*]}"
    installer=(sudo "${installer[@]}")
  fi
  # One at a time, since apt does not wait for another apt.
  flock "$root/scripts/lib" "${installer[@]}" >&2 || die "could not install the missing packages; have root run: ${installer[*]}"
}

# Debian's Slurm only where there is none, or where Debian's is the site's: a plugin fits one release.
slurm_packages() {
  if command -v srun >/dev/null && ! is_installed slurm-client; then return; fi
  echo slurm-client slurmctld slurmd libslurm-dev munge
}

install_build_packages() {
  # shellcheck disable=SC2046
  install_packages g++ make autoconf automake pkgconf scdoc libhwloc-dev libopenmpi-dev openmpi-bin \
    libpmix-dev libzstd-dev libxxhash-dev libfmt-dev libcereal-dev nlohmann-json3-dev libcli11-dev \
    libsimdjson-dev zlib1g-dev libsqlite3-dev libprotozero-dev libdw-dev esbuild node-d3-array node-d3-scale \
    libotf2-trace-dev check iproute2 hostname util-linux mount \
    $(slurm_packages)
}

# Usage: install_wheels FOLDER REQUIREMENT...   Unpacks them there, without their dependencies.
install_wheels() {
  local folder=$1 python=python3
  shift
  [[ $(cat "$folder/.installed" 2>/dev/null) != "$*" ]] || return 0
  if ! python3 -m pip --version >/dev/null 2>&1; then
    install_packages python3-pip
    python=/usr/bin/python3
  fi
  echo "Fetching $*" >&2
  "$python" -m pip install --quiet --no-deps --no-compile --upgrade --root-user-action=ignore --target "$folder" "$@" >&2
  echo "$*" >"$folder/.installed"
}

# Usage: install_from_conda FOLDER PACKAGE...
install_from_conda() {
  local folder=$1
  shift
  command -v micromamba >/dev/null || die "micromamba is needed, to install $* from conda-forge"
  echo "Installing $* into $folder" >&2
  micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$@" >&2
}

# Prints the prefix of an installed CUDA toolkit that is new enough, or else of NVIDIA's own wheels.
find_cuda() {
  local prefix
  for prefix in "${CUDA_HOME:-}" "$(dirname "$(dirname "$(command -v nvcc || echo /)")")" /usr/local/cuda; do
    if [[ -e $prefix/include/nvtx3/nvToolsExtPayload.h ]] &&
      [[ -e $prefix/include/cupti.h || -e $prefix/extras/CUPTI/include/cupti.h ]]; then
      echo "$prefix"
      return
    fi
  done
  install_wheels "$build/cuda" nvidia-cuda-cupti==13.0.85 nvidia-cuda-runtime==13.0.96 \
    nvidia-cuda-crt==13.0.88 nvidia-nvtx==13.0.85
  echo "$build/cuda/nvidia/cu13"
}
