#!/usr/bin/env bats
# Binding under srun. On each node, simulated GPU 0 is near CPU 0 and GPU 1 near CPU 1.
# shellcheck disable=SC2016

load helpers

# Prints "TASK CPUS DEVICE VISIBLE MEMORY-POLICY" for each task.
where() {
  srun --gpu-profile-output=p "$@" sh -c 'echo $SLURM_PROCID $(sed -n "s/Cpus_allowed_list://p" /proc/self/status) \
    ${GPU_PROFILE_DEVICE:--} ${CUDA_VISIBLE_DEVICES:--} $(head -n 1 /proc/self/numa_maps | grep -o -e prefer -e default -e bind)' 2>/dev/null | sort
}

on_whole_node() {
  export -f where
  salloc --quiet -N1 --exclusive --gres=gpu:2 bash -c '"$@"' bash "$@"
}

needs_simulated_gpus() { [[ ! -e /dev/nvidiactl ]] || skip "the real GPU is not where this test needs it"; }

@test "near binds each task to its GPU's CPU and memory, and hides no GPU" {
  needs_simulated_gpus
  assert_equal "$(where -N1 -n2 --gres=gpu:2)" $'0 0 0 0,1 prefer\n1 1 1 0,1 prefer'
  assert_equal "$(on_whole_node where -n3 --overcommit)" $'0 0 0 0,1 prefer\n1 1 1 0,1 prefer\n2 0 0 0,1 prefer'
  assert_equal "$(where -N1 -n1 -c2 --gres=gpu:2)" '0 0-1 0 0,1 prefer'
}

@test "single shows each task of a node a different GPU" {
  needs_simulated_gpus
  assert_equal "$(where -N2 -n4 --gres=gpu:2 --gpu-profile-bind=single)" \
    $'0 0 0 0 prefer\n1 1 0 1 prefer\n2 0 0 0 prefer\n3 1 0 1 prefer'
  rm -r p
  profile -N1 -n2 --gres=gpu:2 --gpu-profile-bind=single sim-script device=0 kernels=1
  assert_json p/summary.json '[.ranks[].gpus[].pci]' '["0000:10:00.0","0000:20:00.0"]'
}

@test "none, and the user's own binding, are left alone" {
  needs_simulated_gpus
  assert_equal "$(where -N1 -n2 --gres=gpu:2 --gpu-profile-bind=none)" $'0 0 - 0,1 default\n1 1 - 0,1 default'
  assert_equal "$(where -N1 -n2 --gres=gpu:2 --cpu-bind=none)" $'0 0-1 0 0,1 default\n1 0-1 1 0,1 default'
  assert_equal "$(OMP_PLACES=cores on_whole_node where -n3 --overcommit | cut -d' ' -f2 | uniq)" 0-1
}

@test "a task that Slurm bound far from its GPU is moved, and the report says so" {
  needs_simulated_gpus
  profile -N1 -n2 --gres=gpu:2 --gpu-bind=map_gpu:1,0 sim-script kernels=1
  assert_json p/summary.json '[.ranks[] | [.gpus[0].pci, .placement.cpus_before, .cpus]]' \
    '[["0000:20:00.0",[0],[1]],["0000:10:00.0",[1],[0]]]'
  assert_problems p moved-near-gpu
  grep -q "Without gpu-profile it would have run on 0" p/ranks/rank-00000.txt
}

@test "a process that opens another GPU than its task's follows it" {
  needs_simulated_gpus
  profile -N1 -n2 sh -c 'exec sim-script device=$((1 - SLURM_LOCALID)) kernels=1 sleep-ms=500'
  assert_json p/summary.json '[.ranks[].cpus]' '[[1],[0]]'
}

@test "binding stays inside the allotment, and a rank far from its GPU is named" {
  needs_simulated_gpus
  profile -N1 -n1 sim-script device=1 kernels=1 sleep-ms=300
  assert_json p/summary.json '.ranks[0].cpus' '[0]'
  assert_problems p far-from-gpu
}

@test "gpu-profile placement shows the plan for another machine" {
  local topology=$CLUSTER_ROOT/../shared/data/topologies/24em64t-2n6c2t-pci.xml
  [[ -e $topology ]] || skip "there is no $topology"
  gpu-profile placement --tasks 2 --topology "$topology" --cpus 0-3 --json >plan
  assert_json plan . '{"format":1,"tasks":[{"task":0,"gpus":["0000:06:00.0"],"cpus":[0,2],"numa":[0]},{"task":1,"gpus":["0000:11:00.0"],"cpus":[1,3],"numa":[1]}]}'
  run gpu-profile placement --tasks 2 --topology "$topology" --cpus 0-3 --gpus 2
  assert_line --index 2 --regexp '^ +1 +1 +3 +0000:14:00.0$'
}

@test "gpu-profile placement refuses what it cannot use" {
  echo '<html/>' >page.xml
  run -1 gpu-profile placement --tasks 2 --topology page.xml
  assert_output --partial "page.xml is not a topology"
  echo '<topology version="2.0"><object type="Machine" cpuset="0x1" nodeset="0x1">
    <object type="NUMANode" os_index="0" cpuset="0x1" nodeset="0x1"/>
    <object type="PU" os_index="0" cpuset="0x1" nodeset="0x1"/></object></topology>' >typed.xml
  run -1 gpu-profile placement --tasks 2 --topology typed.xml
  assert_output --partial "typed.xml is not a topology"
  run -1 gpu-profile placement --tasks 2 --topology missing.xml
  assert_output --partial "cannot read missing.xml: No such file"
  run -2 gpu-profile placement --tasks 0
  run -2 gpu-profile placement --tasks 1 --cpus 9999
}
