#!/usr/bin/env bats
# The module file and the recipes, read by the tools that they are for; scripts/lib/systems.sh installs those.
# shellcheck disable=SC2016

load ../cluster/helpers

systems=$CLUSTER_BUILD/systems
packaging=$CLUSTER_ROOT/packaging

setup_file() { [[ -e $systems/.installed ]] || skip "needs scripts/test --all"; }

# Usage: assert_module_works INIT-FILE
assert_module_works() {
  local prefix=$PWD/home/.local version
  version=$(gpu-profile --version)
  # The module file alone is made for that prefix, so that nothing is compiled again.
  mkdir made
  (cd made && "$CLUSTER_ROOT/configure" --quiet --disable-dependency-tracking --prefix="$prefix" \
    --with-cuda="$(sed -n 's/^CUDA_PREFIX = //p' "$CLUSTER_BUILD/Makefile")" && make --silent install-moduleDATA install-man)
  mkdir "$prefix/bin"
  ln -s "$CLUSTER_BUILD/gpu-profile" "$prefix/bin"
  run -0 --separate-stderr env -i HOME="$PWD/home" PATH=/usr/bin:/bin bash -c '
    source "$1"
    module use "$2/share/slurm-gpu-profile/modulefiles"
    module load "gpu-profile/$3"
    command -v gpu-profile
    man --where gpu-profile
    gpu-profile run -o p -- "$4" kernels=3 >&2
    module unload gpu-profile
    [[ :$PATH: != *:$2/bin:* ]]' - "$1" "$prefix" "${version#* }" "$(command -v sim-script)"
  assert_output "$prefix/bin/gpu-profile"$'\n'"$prefix/share/man/man1/gpu-profile.1"
  assert_json p/summary.json '.ranks[0].kernels' 3
}

@test "Lmod loads the module, and a user profiles a program with no plugin" {
  assert_module_works "$systems/lmod/lmod/lmod/init/profile"
}

@test "so does Environment Modules" {
  assert_module_works "$systems/modules/init/bash"
}

@test "EasyBuild takes the recipe, and has one for each of its dependencies" {
  eb() {
    PATH=$systems/easybuild/bin:$systems/lmod/lmod/lmod/libexec:$PATH EB_PYTHON=$systems/easybuild/bin/python \
      command eb --allow-use-as-root-and-accept-consequences --prefix="$PWD" --tmpdir="$PWD" "$@" "$packaging"/easybuild/*.eb
  }
  run -0 eb --check-style
  run -0 eb --robot --dry-run
  assert_line --regexp "^ \* \[ \] .*\(module: slurm-gpu-profile/$(gpu-profile --version | cut -d' ' -f2)-gompi-"
  assert_line --partial "(module: protozero/"
}

@test "the RPM spec asks each system only for what it has" {
  needs() { rpmspec --query --buildrequires "$@" "$packaging/slurm-gpu-profile.spec"; }
  run -0 needs --define 'rhel 9'
  assert_line "gcc-c++ >= 11"
  assert_line "fmt-devel >= 8.1"
  refute_output --regexp 'protozero|libzstd-static|otf2|scdoc|toolset'
  run -0 needs --define 'rhel 8' --define 'openmpi /opt/openmpi' --define 'slurm_suffix -ohpc'
  assert_line gcc-toolset-13-gcc-c++
  assert_line slurm-devel-ohpc
  refute_output --regexp 'protozero|libzstd-static|fmt|cli11|^json|check|openmpi'
}

@test "every recipe has this version" {
  local version
  version=$(gpu-profile --version | cut -d' ' -f2)
  assert grep -qx "version = '$version'" "$packaging/easybuild/slurm-gpu-profile-$version"-*.eb
  assert grep -qF "version(\"$version\")" "$packaging"/spack/*/*/packages/*/package.py
  assert grep -qF "slurm-gpu-profile-$version.tar.gz" "$packaging"/spack/*/*/packages/*/package.py
}
