#!/usr/bin/env bats
# Real Apptainer, with an image that has the simulated GPU's programs and nothing of ours.

load ../cluster/helpers

setup_file() {
  export IMAGE=$CLUSTER_TEST_FOLDER/image PATH=$PATH:$LARGE_BIN
  mkdir -p "$IMAGE"/{opt,etc,tmp,proc,sys,dev,var/tmp,usr/bin} "$IMAGE$HOME"
  ln -s usr/bin "$IMAGE/bin"
  cp -r "$CLUSTER_BUILD"/tests/{bin,lib} "$IMAGE/opt"
  cp /bin/sh "$IMAGE/usr/bin"
  touch "$IMAGE"/etc/{passwd,group}
  ldd "$IMAGE"/opt/bin/sim-script "$CLUSTER_BUILD/libgpu-profile-collector.so" | grep -o '\s/lib[^ ]*' | sort -u |
    xargs cp --parents -t "$IMAGE"
}

# With nothing of the host's but what is asked for: no home, no working folder, no environment.
contained=(apptainer --silent exec --userns --contain --cleanenv)

@test "the containers extra gets the collector in, and keeps the user's binds" {
  mkdir data
  SINGULARITY_BIND=$PWD/data:/data profile -N2 --gpu-profile=containers "${contained[@]}" "$IMAGE" \
    /opt/bin/sim-script kernels=5 touch=/data/seen
  assert_ranks p slurm 0@n1 1@n2
  assert_json p/summary.json '[.ranks[].kernels]' '[5,5]'
  assert [ -e data/seen ]
}

@test "so does the administrator's bind line, also in a batch script whose folder the container cannot see" {
  sed "\$a bind path = $CLUSTER_BUILD" "$LARGE_BIN/../etc/apptainer/apptainer.conf" >apptainer.conf
  batch --gpu-profile-output=p <<<"apptainer --silent --config apptainer.conf exec --userns --cleanenv --no-mount home,cwd $IMAGE /opt/bin/sim-script kernels=5"
  assert_json p/summary.json '[.complete, .ranks[].kernels]' '[true,5]'
  rm -r p
  batch --gpu-profile=containers --gpu-profile-output=p <<<"${contained[*]} $IMAGE /opt/bin/sim-script kernels=5"
  assert_json p/summary.json '[.complete, .ranks[].kernels]' '[true,5]'
}

@test "without either, the program runs as usual and the report gives the fix" {
  run --separate-stderr srun --gpu-profile-output=p "${contained[@]}" "$IMAGE" /opt/bin/sim-script kernels=5 sleep-ms=2000 exit=3
  assert_failure 3
  assert_says "its container cannot see"
  assert_says "use --gpu-profile=containers"
}

@test "a writable container still starts with the extra" {
  profile --gpu-profile=containers "${contained[@]}" --writable "$IMAGE" /opt/bin/sim-script kernels=5
}
