#!/usr/bin/env bats
# The options in srun, sbatch, #SBATCH, salloc and plugstack.conf.

load helpers

@test "every option is in --help and in the manual, and no other" {
  local command manual
  manual=$(grep -o '^\*--gpu-profile[a-z-]*' "$CLUSTER_ROOT/man/gpu-profile-options.7.scd" | tr -d '*' | sort)
  assert [ "$(wc -l <<<"$manual")" -ge 6 ]
  for command in srun sbatch salloc; do
    assert_equal "$($command --help | grep -o '^ *--gpu-profile[a-z-]*' | tr -d ' ' | sort)" "$manual"
  done
}

@test "every command and its options are in the command's manual" {
  local command option manual=$CLUSTER_ROOT/man/gpu-profile.1.scd commands
  commands=$(gpu-profile --help | sed -n '/^Subcommands:/I,$s/^  \([a-z]\+\) .*/\1/p')
  assert [ "$(wc -w <<<"$commands")" -ge 10 ]
  for command in $commands; do
    grep -qE "^## (.*, )?$command(,|$)" "$manual" || fail "the manual lacks $command"
    for option in $(gpu-profile "$command" --help | grep -oP '^  (-.,)? {0,8}\K--[a-z-]+' | grep -vx -e --help); do
      # The options of run are those of srun, without their prefix.
      [[ $command == run ]] && grep -qF -e "*--gpu-profile${option#-}*" "$CLUSTER_ROOT/man/gpu-profile-options.7.scd" && continue
      grep -qe "$option" "$manual" || fail "the manual lacks $command $option"
    done
  done
}

@test "the bare option names the folder after job and step, and ends with the summary" {
  run --separate-stderr srun -N2 -n4 --gpu-profile sim-train --steps 10
  local folder
  folder=$(ls)
  assert_equal "$folder" "gpu-profile-$(jq .job.id "$folder/summary.json").0"
  assert_equal "$(stat -c %a "$folder")" 700
  assert_equal "${stderr_lines[0]}" "gpu-profile: recording to $folder"
  assert_regex "${stderr_lines[1]}" '^gpu-profile: 4 of 4 ranks on 2 nodes [(]4 data[)], .*, clocks within .*, nothing dropped$'
  assert_regex "${stderr_lines[-1]}" "^  report: $folder/"
  assert_json "$folder/summary.json" '[.complete, (.ranks[] | [.rank, .host, .kernels])]' \
    '[true,[0,"n1",180],[1,"n1",180],[2,"n2",180],[3,"n2",180]]'
  assert [ -s "$folder/ranks/rank-00003.txt" ]
}

@test "the folder follows the pattern and --chdir, and is never overwritten" {
  mkdir work
  for _ in 1 2; do srun --chdir=work -J 'my job' --gpu-profile-output='runs/%u %x 100%%/' sim-script kernels=1; done
  assert_equal "$(ls work/runs)" "$(id -un) my job 100%"$'\n'"$(id -un) my job 100%-2"
}

@test "#SBATCH gives each srun with a GPU its own profile, and the command line beats it" {
  batch -N2 --gpu-profile-stop=20s <<'SCRIPT'
#SBATCH --gpu-profile-output=step-%s
#SBATCH --gpu-profile-stop=1ms
srun hostname >/dev/null
srun sim-train --steps 2 >/dev/null
srun --gpu-profile-output=mine sim-train --steps 3 >/dev/null
srun --gpu-profile=none sim-train --steps 2 >/dev/null
SCRIPT
  assert_equal "$(ls -A)" $'log\nmine\nstep-2'
  assert_json step-2/summary.json '[.ranks[].kernels]' '[36,36]'
  assert_json mine/summary.json '[.ranks[].kernels]' '[54,54]'
  assert_equal "$(grep -c '^gpu-profile' log)" 4
}

@test "what a batch script runs itself gets the batch profile, also with --export=NONE" {
  batch --export=NONE --gpu-profile <<<"$(command -v sim-train) --steps 3; exit 0"
  assert_says "recording to gpu-profile-$job.batch"
  assert_says "1 of 1 rank on 1 node"
  assert_json "gpu-profile-$job.batch/summary.json" '[.complete, .job.step, .ranks[].kernels]' '[true,"batch",54]'
}

@test "a batch script that only runs srun leaves the folder's name to that step" {
  batch --gpu-profile-output=p <<<'srun sim-script kernels=3'
  assert_equal "$(ls -A)" $'log\np'
  assert_json p/summary.json .job.step 0
}

@test "salloc passes the options to its sruns" {
  salloc -N2 --gpu-profile-output=p srun sim-train --steps 2
  assert_json p/summary.json '[.complete, .ranks[].kernels]' '[true,36,36]'
}

@test "none beats everything" {
  batch --gpu-profile=none <<<$'#SBATCH --gpu-profile\nsim-script kernels=1; srun --gpu-profile sim-script kernels=1'
  assert_output ""
  assert_equal "$(ls -A)" log
}

@test "the site's defaults apply but never turn profiling on, and its mistakes are named" {
  on_own_cluster --nodes 1 --plugin-args 'default.output=site-%s default.stop=100ms max.size=1M colour=blue' -- sh -c '
    srun sim-script kernels=1
    srun --gpu-profile --gpu-profile-max-size=1G sim-script kernels=1 sleep-ms=300
    srun --gpu-profile-output=own --gpu-profile-stop=200ms sim-script kernels=1 sleep-ms=300'
  assert_says "colour is not a setting"
  assert_says "a maximum size of 1G is more than this site allows; using 1M"
  assert_equal "$(ls -A)" $'own\nsite-0'
  assert_json site-0/summary.json .window.stop_ns 100000000
  assert_json own/summary.json .window.stop_ns 200000000
}
