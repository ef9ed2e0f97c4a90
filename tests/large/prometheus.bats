#!/usr/bin/env bats
# Prometheus's own programs read the metrics of running and ended jobs.

load ../cluster/helpers

# On a cluster of its own, whose network nothing outside it can reach.
run_jobs_and_scrape() {
  local name
  for name in plain $'a"b\\c\nd{e="f"}' $'\xff größe' "$(printf 'é%.0s' {1..300})"; do
    srun --quiet --gpus=1 --job-name="$name" --gpu-profile=watch sim-train --steps 30 &>/dev/null
  done
  srun --quiet -N2 --gpus-per-node=1 --gpu-profile=watch sim-train --steps 9999 &>/dev/null &
  until grep -qs 'state="running"} 1' spool/5.*.prom; do sleep 0.1; done
  prometheus-node-exporter --web.listen-address=127.0.0.1:9100 --collector.disable-defaults --collector.textfile \
    --collector.textfile.directory=spool 2>exporter.log &
  curl --silent --fail --noproxy '*' --retry 20 --retry-connrefused --retry-delay 1 http://127.0.0.1:9100/metrics
}

@test "promtool accepts each file, and node_exporter serves a spool with several jobs' files" {
  mkdir -m 1777 spool
  export -f run_jobs_and_scrape
  on_own_cluster --plugin-args "spool=$PWD/spool" -- bash -c run_jobs_and_scrape
  assert_success
  assert_line 'node_textfile_scrape_error 0'
  assert_equal "$(grep -c '^gpu_profile_info{' <<<"$output")" 5
  assert_equal "$(grep -c '^gpu_profile_state{.*state="ended"} 1' <<<"$output")" 4
  assert_line --regexp '^gpu_profile_steps_per_second\{.*slurm_job="5".*\} [1-9]'
  refute grep level=error exporter.log
  for file in spool/*.prom gpu-profile-*/metrics.prom; do
    run -0 promtool check metrics <"$file"
    assert_output ""
  done
}
