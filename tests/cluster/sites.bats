#!/usr/bin/env bats
# always=watch, the spool and the on-alert command, on clusters that have those settings.
# shellcheck disable=SC2016

load helpers

# Usage: at_site SETTINGS <SCRIPT   Runs it in the folder 'work', beside the spool, and expects success.
at_site() {
  mkdir -m 1777 spool
  mkdir work
  on_own_cluster --plugin-args "always=watch spool=$PWD/spool $1" -- bash -euc "cd work; $(cat)"
  [[ $status -eq 0 ]] || fail "the script exited with $status:"$'\n'"$output"$'\n'"$stderr"
}

@test "always=watch leaves no word and no folder, and only a step with GPUs leaves a digest" {
  at_site 'default.start=launch default.bind=single' <<'SCRIPT'
umask 077
injected='echo "${CUDA_INJECTION64_PATH:-nothing}"'
srun sh -c "$injected"
srun --gpus=1 --gpu-profile=none sh -c "$injected"
CUDA_INJECTION64_PATH=mine srun --gpus=1 sh -c "$injected"
srun --quiet --gpus=2 -J 'odd "name' sh -c 'sim-train --steps 30 >/dev/null; echo "$CUDA_VISIBLE_DEVICES"; exit 3' 2>../log || echo $?
ls -A
SCRIPT
  assert_output $'nothing\nnothing\nmine\n0,1\n3'
  assert_equal "$stderr$(grep -v '^srun: ' log)" ""
  assert_equal "$(stat -c %a spool/* | xargs)" "644 644"
  assert grep -q 'state="ended"} 1' spool/4.0-*.prom
  gpu-profile survey spool --json >survey.json
  assert_json survey.json '.profiles | map([.job.name, .state, .gpus, .traced_ns, .basis])' '[["odd \"name","ended",1,0,"watched"]]'
}

@test "a hang under always=watch is told, runs the command once, and keeps its folder but not the command" {
  at_site default.hang-after=1s <<'SCRIPT'
export HOOK=from-the-job
sbatch --quiet -N2 --gpus-per-node=1 --output=../log \
  --gpu-profile-on-alert='cat >>../alert; echo $HOOK hunter2 >../seen; scancel $SLURM_JOB_ID' \
  --wrap 'srun sim-train --steps 99 --step-ms 10 --slow-rank 1 --hang-at 30 >/dev/null'
while [[ -n $(squeue --noheader) ]]; do sleep 0.1; done
scontrol show job 1 | grep -o 'JobState=[A-Z]*'
SCRIPT
  assert_output JobState=CANCELLED
  assert_json alert '[.kind, .ranks, .job, .step]' '["hang",[1],1,0]'
  assert_equal "$(cat seen)" "from-the-job hunter2"
  stderr=$(cat log) assert_says "the profile is in gpu-profile-1.0"
  assert_equal "$(echo work/gpu-profile-*)" work/gpu-profile-1.0
  assert_equal "$({ dump-recording work/*/recordings/*.gpurec && cat work/*/summary.* spool/*; } | grep -c hunter2)" 0
  gpu-profile survey spool work --json >survey.json
  assert_json survey.json '.profiles | map([.source, .first_finding.kind, .alerts])' '[["profile","hang",{"hang":1}]]'
}
