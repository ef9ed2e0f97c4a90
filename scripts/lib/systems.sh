# shellcheck shell=bash disable=SC2154
# The compilers and libraries of RHEL and Ubuntu, as nearly as conda-forge and Debian have them, for
# tests/large/systems.bats. docs/building.md says where they differ.

install_systems() {
  local systems=$build/systems
  [[ $(cat "$systems/.installed" 2>/dev/null) != "$(cksum <"${BASH_SOURCE[0]}")" ]] || return 0
  rm -rf "$systems"
  install_packages ccache man-db python3-venv rpm

  install_system rhel-8 gxx_impl_linux-64=13.3 sysroot_linux-64=2.28 simdjson=3.10.1 zstd=1.4.4 libhwloc=2.0.3 openmpi=4.1.1 \
    xxhash=0.8.2 -- elfutils=0.176 sqlite=3.26.0
  install_from_conda "$systems/unpacked/three" --no-deps fmt=9.1.0 cli11=2.4.2 nlohmann_json=3.11.3 cereal=1.3.2
  borrow_headers unpacked/protozero protozero

  install_system rhel-9 gxx_impl_linux-64=11.4 sysroot_linux-64=2.34 fmt=8.1.1 simdjson=3.10.1 nlohmann_json=3.11.3 cereal=1.3.2 \
    cli11=2.3.1 zstd=1.5.1 libhwloc=2.4.1 openmpi=4.1.1 xxhash=0.8.2 -- elfutils=0.190 sqlite=3.34.0
  # RHEL has no static zstd.
  rm -f "$systems"/rhel-*/lib/libzstd.a

  install_system ubuntu-22.04 gxx_impl_linux-64=11.4 sysroot_linux-64=2.34 fmt=8.1.1 simdjson=2.2.2 nlohmann_json=3.10.5 \
    cereal=1.3.2 zstd=1.4.8 libhwloc=2.7.1 openmpi=4.1.2 xxhash=0.8.1 -- elfutils=0.186 sqlite=3.37.1
  borrow_headers ubuntu-22.04 CLI protozero
  # Ubuntu's simdjson has none.
  rm -f "$systems/ubuntu-22.04/lib/pkgconfig/simdjson.pc"

  install_from_conda "$systems/lmod" lmod
  install_from_conda "$systems/modules" environment-modules
  /usr/bin/python3 -m venv "$systems/easybuild"
  "$systems/easybuild/bin/python" -m pip install --quiet --no-compile easybuild==5.4.1 pycodestyle >&2
  cksum <"${BASH_SOURCE[0]}" >"$systems/.installed"
}

# Usage: install_system NAME PACKAGE... -- PACKAGE...   The latter come without their tools' dependencies, which conflict.
install_system() {
  local name=$1 packages=()
  while shift && [[ $1 != -- ]]; do packages+=("$1"); done
  install_from_conda "$build/systems/$name" "${packages[@]}" zlib=1.2 bzip2 xz
  micromamba install --quiet --yes --prefix "$build/systems/$name" --override-channels --channel conda-forge --no-deps "${@:2}" >&2
  borrow_headers "$name" slurm
}

# Usage: borrow_headers NAME FOLDER...   From this machine, where conda-forge's compilers do not look.
borrow_headers() {
  local folder
  mkdir -p "$build/systems/$1/include"
  for folder in "${@:2}"; do ln -s "/usr/include/$folder" "$build/systems/$1/include"; done
}
