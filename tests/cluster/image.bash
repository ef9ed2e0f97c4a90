# shellcheck shell=bash
# For tests that run the simulated GPU's programs in a container.

# Usage: make_image FOLDER [PROGRAM...]   A root with those of the host's programs, and with sim-script and solver,
# whose libraries and source the host does not have at their paths. It has nothing of gpu-profile.
make_image() {
  mkdir -p "$1"/{dev,etc,proc,root,sys,tmp,usr/bin,workspace}
  ln -s usr/bin "$1/bin"
  cp -r "$CLUSTER_BUILD/tests/lib" "$1/usr"
  cp "$CLUSTER_BUILD/tests/bin/sim-script" /bin/sh "${@:2}" "$1/usr/bin"
  cp "$CLUSTER_ROOT/tests/programs/native/solver.cpp" "$1/workspace"
  g++ -O2 -g -fdebug-prefix-map="$1"= -o "$1/usr/bin/solver" "$1/workspace/solver.cpp" \
    -Wl,--no-as-needed,--disable-new-dtags,-rpath,/usr/lib "$1"/usr/lib/{libcuda.so.1,libcupti.so.13}
  ldd "$1"/usr/bin/* "$CLUSTER_BUILD/libgpu-profile-collector.so" | grep -Eo '\s(/usr)?/lib[^ ]*' | sort -u | xargs cp --parents -t "$1"
}

# Usage: assert_solver_is_named PROFILE   From its recordings alone.
assert_solver_is_named() {
  local line
  line=$(grep -n 'line: advance$' "$CLUSTER_ROOT/tests/programs/native/solver.cpp" | cut -d: -f1)
  dump-stacks "$1"/recordings/*.gpurec >stacks
  grep -qF "in solve > solver.cpp:$line in solver::advance" stacks || fail "no stack has that line:"$'\n'"$(tally <stacks)"
}

# Usage: assert_own_gpus PROFILE   Of two tasks on each of two nodes.
assert_own_gpus() {
  assert_ranks "$1" slurm 0@n1 1@n1 2@n2 3@n2
  assert_json "$1/summary.json" '[.ranks[] | .placement.gpus[][5:7]]' '["10","20","10","20"]'
}
