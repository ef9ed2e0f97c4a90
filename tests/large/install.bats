#!/usr/bin/env bats
# What is committed, cloned from a URL and installed outside the checkout: by make, and as packages.

load ../cluster/helpers

setup_file() {
  git -C "$CLUSTER_ROOT" rev-parse HEAD >/dev/null 2>&1 || skip "needs a git checkout"
  # Each test compiles the product.
  export BATS_TEST_TIMEOUT=1800 PATH=/usr/lib/ccache:$PATH
  export CCACHE_DIR=${CCACHE_DIR:-$CLUSTER_BUILD/ccache} CCACHE_NOHASHDIR=1
  CUDA_HOME=$(sed -n 's/^CUDA_PREFIX = //p' "$CLUSTER_BUILD/Makefile")
  OUTSIDE=$(mktemp -d)
  export CUDA_HOME OUTSIDE
  chmod 755 "$OUTSIDE"
  cd "$OUTSIDE" || return
  git clone --quiet "file://$CLUSTER_ROOT" clone
  autoreconf --install clone
  mkdir dist
  (cd dist && ../clone/configure --quiet && make --silent dist)
}

teardown_file() { rm -rf "${OUTSIDE:-}"; }

setup() {
  mkdir "$OUTSIDE/$BATS_TEST_NUMBER"
  cd "$OUTSIDE/$BATS_TEST_NUMBER" || return
}

# Usage: assert_installed_copy_works PLUGSTACK-FILE BIN LIB [WRAPPER...]
assert_installed_copy_works() {
  # shellcheck disable=SC2016
  PATH=$2:${PATH//"$CLUSTER_BUILD:"/} run -0 --separate-stderr "${@:4}" "$CLUSTER_ROOT/scripts/cluster" --plugstack "$1" -- bash -ec '
    command -v gpu-profile
    srun -N2 --gpus-per-node=1 --gpu-profile --gpu-profile-output=p sim-train --steps 5 --step-ms 10 >/dev/null
    srun --gpu-profile printenv CUDA_INJECTION64_PATH
    gpu-profile run -o alone -- sim-script kernels=3
    salloc --quiet -N2 gpu-profile doctor >doctor || true
    LD_LIBRARY_PATH=$CLUSTER_BUILD/tests/lib gpu-profile doctor --job >>doctor'
  assert_line --index 0 "$2/gpu-profile"
  assert_line --index 1 "$3/libgpu-profile-collector.so"
  assert_says "2 of 2 ranks on 2 nodes"
  assert_ranks p nccl 0@n1 1@n2
  assert_true p/summary.json '.steps.count == 5 and (.clocks | length) == 2 and .problems == []'
  assert_json alone/summary.json '.ranks[0].kernels' 3
  run cat doctor
  assert_output --partial "has loaded the plugin"
  assert_output --partial "its collector loads"
  assert_output --partial "On n1 and n2, CUPTI recorded 100 of 100 kernels"
}

@test "the tarball has every file of the repository" {
  assert_equal "$(comm -23 <(git -C ../clone ls-files | sort) <(tar -tf ../dist/*.tar.gz | cut -d/ -f2- | sort))" .gitignore
}

@test "a clone installs under any prefix, profiles a job with its sources gone, and uninstalls" {
  local prefix=$PWD/site/gpu_profile+1.0
  cp -a ../clone .
  mkdir clone/build
  (cd clone/build && ../configure --quiet --prefix="$prefix" CXXFLAGS=-O0)
  make --silent -C clone/build -j "$(nproc)"

  make --silent -C clone/build install DESTDIR="$PWD/stage" >/dev/null
  assert [ ! -e "$prefix" ]
  make --silent -C clone/build install >/dev/null
  diff -r "stage$prefix" "$prefix"
  assert [ -s "$prefix/share/bash-completion/completions/gpu-profile" ]
  assert [ -s "$prefix/share/zsh/site-functions/_gpu-profile" ]
  grep -qF "optional $prefix/lib/slurm-gpu-profile/" "$prefix/share/man/man8/gpu-profile-admin.8"

  mv clone elsewhere
  assert_installed_copy_works "$prefix/share/slurm-gpu-profile/gpu-profile.conf" "$prefix"/{bin,lib/slurm-gpu-profile}
  mv elsewhere clone

  make --silent -C clone/build uninstall
  assert_equal "$(find "$prefix" -mindepth 1 ! -type d -o -mindepth 1 -name '*gpu-profile*')" ""
}

# Usage: in_overlay COMMAND...   What it writes to the system's folders lands in ./overlay, for the next call.
in_overlay() {
  # shellcheck disable=SC2016
  unshare --mount bash -ec '
    for folder in /usr /etc /var/lib/dpkg /var/log; do
      mkdir -p "overlay$folder"/{upper,work}
      mount -t overlay -o "lowerdir=$folder,upperdir=overlay$folder/upper,workdir=overlay$folder/work" overlay "$folder"
    done
    exec "$@"' - "$@"
}

# Slurm reads the folder in the order of the names.
assert_comes_before_pyxis() {
  assert_equal "$({ in_overlay ls /etc/slurm/plugstack.conf.d && echo pyxis.conf; } | LC_ALL=C sort | xargs)" "gpu-profile.conf pyxis.conf"
}

@test "the Debian package passes lintian, is tied to this Slurm, and profiles a job once dpkg has installed it" {
  [[ $EUID -eq 0 ]] || skip "needs root"
  tar -xf ../dist/*.tar.gz
  local source release
  source=$(echo slurm-gpu-profile-*)
  (cd "$source" && CCACHE_BASEDIR=$PWD DEB_BUILD_OPTIONS="nocheck ${DEB_BUILD_OPTIONS:-}" dpkg-buildpackage --no-sign)
  rm -r "$source"
  lintian --allow-root --fail-on error,warning ./*.changes

  local package=(./slurm-gpu-profile_*.deb)
  release=$(srun --version | grep -o '[0-9]\+\.[0-9]\+' | head -n 1)
  run dpkg-deb --field "${package[0]}" Depends
  assert_output --partial "slurm-client (>= $release) | slurm-smd-client (>= $release)"
  assert_output --partial "slurm-client (<< $release.999) | slurm-smd-client (<< $release.999)"
  assert_equal "gpu-profile $(dpkg-deb --field "${package[0]}" Version | cut -d+ -f1)" "$(gpu-profile --version)"

  in_overlay dpkg --no-triggers --install "${package[0]}"
  assert_comes_before_pyxis
  local lib
  lib=/usr/lib/$(dpkg-architecture --query DEB_HOST_MULTIARCH)/slurm-gpu-profile
  assert_installed_copy_works /etc/slurm/plugstack.conf /usr/bin "$lib" in_overlay
  # Debian's hardening flags must not tie the collector to a new glibc.
  assert_equal "$(objdump -T "overlay/usr/upper${lib#/usr}/libgpu-profile-collector.so" | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1)" \
    "$(objdump -T "$CLUSTER_BUILD/libgpu-profile-collector.so" | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1)"

  # Removed but not purged, it leaves its line for plugstack.conf, which must not disturb a job.
  in_overlay dpkg --no-triggers --remove slurm-gpu-profile
  run -0 in_overlay "$CLUSTER_ROOT/scripts/cluster" --plugstack /etc/slurm/plugstack.conf -- srun hostname
  assert_output n1
}

@test "the RPM spec builds a package that is tied to this Slurm, and whose files profile a job" {
  [[ $EUID -eq 0 ]] || skip "needs root"
  # Debian's rpm knows none of the packages that the spec needs, and has none of Red Hat's flags.
  rpmbuild --quiet --nodeps --nocheck --define "_topdir $PWD/rpm" --define "_dbpath $PWD/rpm/db" --define "cuda $CUDA_HOME" \
    --define 'optflags -O0' -tb ../dist/*.tar.gz
  local package=(rpm/RPMS/*/slurm-gpu-profile-[0-9]*.rpm) release
  release=$(srun --version | grep -o '[0-9]\+\.[0-9]\+' | head -n 1)
  query() { rpm --dbpath "$PWD/rpm/db" --query --package "$@" "${package[0]}"; }
  run query --requires
  assert_line "(slurm >= $release with slurm < $release.999)"
  assert_line "openmpi >= 4"
  refute_line --partial libmpi.so
  assert_equal "gpu-profile $(query --queryformat '%{version}')" "$(gpu-profile --version)"

  rm -rf rpm/BUILD
  in_overlay rpm --dbpath "$PWD/rpm/db" --install --nodeps "${package[0]}"
  assert_comes_before_pyxis
  assert_installed_copy_works /etc/slurm/plugstack.conf /usr/bin "$(rpm --eval '%{_libdir}')/slurm-gpu-profile" in_overlay
}
