#!/usr/bin/env bats
# Bash's completion, held against what the command says of itself.

# bats file_tags=untimed

load helpers

# Usage: offers WORD...   What Tab offers after those words, of which the last is being typed.
offers() {
  # shellcheck source=packaging/bash-completion/gpu-profile
  source "$CLUSTER_ROOT/packaging/bash-completion/gpu-profile"
  local COMP_WORDS=(gpu-profile "$@") COMP_CWORD=$# typed=${*: -1}
  "$(complete -p gpu-profile | cut -d' ' -f3)" gpu-profile "${typed#=}" || return
  printf '%s\n' "${COMPREPLY[@]}" | sort | xargs
}

commands() { gpu-profile --help | sed -n '/^Subcommands:/,$s/^  \([a-z]\+\) .*/\1/p' | sort | xargs; }

# Usage: options [COMMAND]   With "=" after those that take a value.
options() {
  gpu-profile "$@" --help | sed -En 's/^  (-.,)?(--[a-z-]+) [A-Z].*/\2=/p; t; s/^  (-.,)?(--[a-z-]+).*/\2/p' | sort | xargs
}

@test "completion offers just the commands and options that there are" {
  assert_regex "$(commands)" 'doctor .* run '
  assert_equal "$(offers '')" "$(commands)"
  assert_equal "$(offers --)" "$(options)"
  for command in $(commands); do assert_equal "$command $(offers "$command" --)" "$command $(options "$command")"; done
}

@test "every value that completion offers is accepted" {
  local tried=0
  for option in $(offers run --); do
    [[ $option == *= && $option != --output= ]] || continue
    for value in $(offers run "${option%=}" =); do
      slurm_option=--gpu-profile-${option#--}
      run -0 srun "${slurm_option/-with/}${value/%:/:5}" --version
      ((++tried))
    done
  done
  assert [ "$tried" -ge 18 ]
  run ! srun --gpu-profile-bind=far --version

  profile --gpus=1 sim-script kernels=1
  for format in $(offers export --format =); do gpu-profile export p --format="$format" -o "as-$format"; done
  assert_equal "$(echo as-*)" "as-csv as-kineto as-perfetto as-sqlite"
}

@test "completion follows lists, folders, traces, running jobs and the profiled command" {
  mkdir profile
  touch trace.json.gz prose.txt
  assert_equal "$(offers run --with = mpi,co)" "mpi,containers mpi,counters"
  assert_equal "$(offers placement --bind s)" single
  assert_equal "$(offers report pr)" profile
  assert_equal "$(offers import '')" "profile trace.json.gz"
  assert_equal "$(offers run --bind = none -- sim-tr)" sim-train
  assert_equal "$(offers run -- cat pros)" prose.txt

  job=$(sbatch --parsable --output=/dev/null --wrap 'sleep 60')
  is_offered() { [[ " $(offers start '') " == *" $job "* ]]; }
  await is_offered
}
