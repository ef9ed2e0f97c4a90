#!/usr/bin/env bats
# The timeline of report.html, in a real browser, and report's options for it. tests/page/timeline.py has the checks.

# bats file_tags=untimed

load helpers

@test "a finding leads to its instance, and events are selected, measured, followed, searched for and linked to" {
  model-job p --slow-cause host --slow-rank 1 --slow-ms 8
  gpu-profile report p
  in_browser timeline evidence,select,measure,arrows,search,link,navigate,colours p
}

@test "a finding leads to its stack and source, names stay text, and the source can be left out" {
  local attack='</script><img src=x onerror=window.injected=1><!--<b>'
  cat >'<b>train.py' <<END
import os, time, sim_gpu
def fetch():
    token = "hf_abcdefghijklmnopqrstuvwxyzABCDEFGH"
    time.sleep(0.2)  # private $attack
sim_gpu.open_gpu()
for step in range(8):
    with sim_gpu.nvtx_range("step"), sim_gpu.nvtx_range("range $attack"):
        sim_gpu.launch(5000, "kernel $attack")
        fetch()
        sim_gpu.launch(5000)
        sim_gpu.synchronize()
END
  PYTHONPATH=$CLUSTER_ROOT/tests/programs profile python3 '<b>train.py'
  in_browser timeline stack,hostile p "$attack"
  grep -q '# private' p/report.html
  run ! grep -q hf_abcdef p/report.html
  in_browser timeline without_source report-without-source.html
  gpu-profile report p --no-source
  run ! grep -q '# private' p/report.html report-without-source.html
}

@test "an open thread has the frames of the steps, and the deeper ones of the start on request" {
  cp -r --no-preserve=mode "$CLUSTER_ROOT/tests/fixtures/causes/saving_on_one_rank" p
  gpu-profile report p
  in_browser timeline deep_frames p
}

@test "at 1,024 ranks it has the straggler above a peer, and gives a command that makes a page of any other" {
  model-job DIR --data 128 --tensor 8 --steps 12 --slow-cause host --slow-rank 777 --slow-ms 8
  gpu-profile report DIR
  cp DIR/report.html before.html
  run -0 in_browser timeline evidence,other_ranks DIR
  assert_regex "$output" '^gpu-profile report DIR --page=more.html --page-ranks=[0-9,]*777[0-9,]* --page-steps=[0-9]+$'
  local ranks=${output#*ranks=} step=${output#*steps=}
  ranks=${ranks% *}
  $output
  cmp before.html DIR/report.html
  in_browser timeline says more.html "This page holds ranks ${ranks/,/, } of the 1,024. Of step $step it has every event."
}

@test "with many events it keeps the steps that matter, and stays small" {
  model-job p --data 4 --steps 6 --layers 8000
  gpu-profile report p
  assert [ "$(wc -c <p/report.html)" -lt 5000000 ]
  in_browser timeline says p "it has the events, merged up to" "--page=more.html --page-steps="
}

@test "a choice that cannot be shown is refused with its cause, and no file is lost" {
  model-job p --steps 10
  echo mine >notes.txt
  refused() {
    run "-$1" gpu-profile report p "${@:3}"
    assert_output --partial "$2"
  }
  refused 1 "no GPU work of rank 7; it has ranks 0-1" --page-ranks=1,7
  refused 1 "cannot show step 10-11; it can show 0-9" --page-steps=9-11
  refused 1 "outside the window" --page-from=1h
  refused 1 "has no steps; choose the page's time" --step=none --page-steps=1
  refused 2 "up to 64 ranks" --page-ranks=0-64
  refused 2 "but not both" --page-steps=1 --page-to=1s
  refused 2 "--page-from=2s is not before --page-to=1s" --page-from=2s --page-to=1s
  refused 2 "from --page-ranks" --page=a.html --ranks=0
  refused 2 "would replace notes.txt" --page=notes.txt
  assert_equal "$(cat notes.txt)" mine
  mkdir pages
  gpu-profile report p --page=pages --step=none --page-from=0 --page-to=1h
  assert [ -s pages/gpu-profile-page.html ]
}
