#!/usr/bin/env bats
# The agents find each other on nodes that have more networks than one.
# shellcheck disable=SC2016

load helpers

# Each node gets the bridges of Docker and libvirt, with the same addresses everywhere, and a fabric that drops all
# that is sent over it. Slurm's own interface comes last, and has another name on each node.
crowd='k=${SLURMD_NODENAME#n}
  for net in docker0=172.17.0.1/16 virbr0=192.168.122.1/24 ib0=10.214.0.${k:-254}/24; do
    ip link add ${net%=*} type bridge; ip address add ${net#*=} dev ${net%=*}; ip link set ${net%=*} up
  done
  for peer in 1 2 3 254; do ip neighbour add 10.214.0.$peer lladdr 02:00:00:00:00:01 dev ib0; done
  [ -z "$k" ] || { ip link set eth0 down; ip link set eth0 name slurm$k up; }'

# Usage: on_crowded_cluster SCRIPT CLUSTER-OPTION...
on_crowded_cluster() {
  on_own_cluster --nodes 3 "${@:2}" -- sh -ec "sh -ec '$crowd'; srun -N3 sh -ec '$crowd'; $1"
  assert_success
}

assert_agents_met() {
  assert_problems "$1"
  assert_true "$1/summary.json" '.clocks | length == 3 and all(.error_ns != null)'
}

both='srun -N3 --gpu-profile-output=step sim-script kernels=1 sleep-ms=300
  salloc -N3 srun -N1 -n1 -w n2 srun --overlap -N3 -n3 -w n1,n2,n3 --gpu-profile-output=from-node sim-script kernels=1 sleep-ms=300'

@test "agents meet beside bridges and a dead fabric, whether srun runs on a node or not" {
  on_crowded_cluster "$both"
  assert_agents_met step
  assert_agents_met from-node
}

@test "so do mpirun's daemons and agents" {
  on_crowded_cluster "$both" --without-pmix
  assert_agents_met step
  assert_agents_met from-node
}

@test "the interfaces that the site or Open MPI's files name are left as they are, unless that is only the loopback" {
  mkdir .openmpi
  echo 'btl_tcp_if_exclude = lo,docker0,virbr0,ib0' >.openmpi/mca-params.conf
  on_crowded_cluster 'HOME=$PWD srun -N3 --gpu-profile-output=by-file sim-script kernels=1 sleep-ms=300' \
    --plugin-args "agent-env.OMPI_MCA_mca_base_param_files=$PWD/.openmpi/mca-params.conf"
  assert_agents_met by-file
  echo 'btl_tcp_if_include=lo' >.openmpi/mca-params.conf
  on_crowded_cluster 'HOME=$PWD srun -N3 --gpu-profile-output=loopback sim-script kernels=1 sleep-ms=300'
  assert_agents_met loopback
  on_own_cluster --plugin-args agent-env.OMPI_MCA_btl_tcp_if_include=missing0 -- srun -N2 --gpu-profile-output=p sim-script kernels=1
  assert_problems p agents-failed wall-clocks
}

@test "agents that are each in an MPI world of their own say so, and mpirun starts them again" {
  needs_pmix
  on_own_cluster --plugin-args "agent-env.LD_PRELOAD=$CLUSTER_BUILD/tests/bin/libagent-faults.so" -- \
    srun -N2 --gpu-profile-output=fault.no-pmix sh -c 'sim-script kernels=1 sleep-ms=300; cp fault.no-pmix/agents.log log-$SLURM_PROCID'
  assert_success
  grep -q "its MPI world has 1 of the 2 agents" log-0
  assert_problems fault.no-pmix
  assert_true fault.no-pmix/summary.json '.clocks | length == 2 and all(.error_ns != null)'
}
