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

@test "tasks whose GPUs are near the same core keep their own, and the report says why" {
  needs_simulated_gpus
  profile -N1 -n2 --gres=gpu:2 --gpu-bind=map_gpu:1,1 sim-script kernels=1 sleep-ms=200
  assert_json p/summary.json '[.ranks[] | [.cpus[], .placement.left_alone]]' \
    '[[0,"near its GPU it would have to share cores with other tasks"],[1,null]]'
}

@test "a process follows the GPU that it opens, but not onto another task's cores" {
  needs_simulated_gpus
  on_whole_node srun -n1 --gpu-profile-output=p sim-script device=1 kernels=1 sleep-ms=200
  assert_json p/summary.json '[.ranks[].cpus]' '[[1]]'
  rm -r p
  profile -N1 -n2 --gres=gpu:2 sim-script device=1 kernels=1 sleep-ms=200
  assert_json p/summary.json '[.ranks[].cpus]' '[[0],[1]]'
  assert_says "Rank 0 on n1: No CPU that the process may use is near its GPU, which slows launches and copies. It was not moved, since other tasks have the cores there."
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

@test "gpu-profile placement reads the format of hwloc 3, also as Windows saves it, and names a later one" {
  local sets='cpuset="0x4" complete_cpuset="0x4" nodeset="0x2" complete_nodeset="0x2"' file
  cat >three.xml <<XML
<?xml version="1.0" encoding="UTF-8"?>
<topology version="3.0">
  <object type="Machine" os_index="0" $sets gp_index="1" id="obj1">
    <object type="NUMANode" os_index="1" $sets gp_index="2" id="obj2"/>
    <object type="PU" os_index="2" $sets gp_index="3" id="obj3"/>
    <object type="PCIDev" gp_index="4" id="obj4" pci_busid="0000:3b:00.0" pci_type="0302 [10de:2330] [10de:16c1] a1 00">
      <object type="OSDev" gp_index="5" id="obj5" name="cuda0" osdev_type="12"/>
    </object>
  </object>
  <info name="Backend" value="Linux"/>
  <pci_locality domain="0x0" bus_min="0x0" bus_max="0x3f" cpuset="0x4"/>
</topology>
XML
  sed '1s/^/\xef\xbb\xbf/; s/$/\r/' three.xml >windows.xml
  for file in three.xml windows.xml; do
    gpu-profile placement --tasks 1 --topology $file --json >plan
    assert_json plan .tasks '[{"task":0,"gpus":["0000:3b:00.0"],"cpus":[2],"numa":[1]}]'
  done
  sed 's/"3.0"/"4.0"/' three.xml >four.xml
  run -1 gpu-profile placement --tasks 1 --topology four.xml
  assert_output --partial "four.xml is in version 4.0 of hwloc's format"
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
