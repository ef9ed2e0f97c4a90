libanalysis_a_SOURCES += \
  core/analysis/account/pass.cpp core/analysis/account/pass.hpp \
  core/analysis/account/step_table.cpp core/analysis/account/step_table.hpp \
  core/analysis/collectives/collectives.cpp core/analysis/collectives/collectives.hpp \
  core/analysis/collectives/matching.cpp core/analysis/collectives/matching.hpp \
  core/analysis/collectives/messages.cpp core/analysis/collectives/messages.hpp \
  core/analysis/collectives/mpi_calls.cpp core/analysis/collectives/mpi_calls.hpp \
  core/analysis/collectives/pass.cpp core/analysis/collectives/pass.hpp \
  core/analysis/collectives/series.cpp core/analysis/collectives/series.hpp \
  core/analysis/collectives/series_fit.cpp core/analysis/collectives/series_fit.hpp \
  core/analysis/collectives/series_groups.cpp \
  core/analysis/communication/bandwidth.cpp core/analysis/communication/bandwidth.hpp \
  core/analysis/communication/habits.cpp core/analysis/communication/habits.hpp \
  core/analysis/communication/ledger.cpp core/analysis/communication/ledger.hpp \
  core/analysis/communication/pass.cpp core/analysis/communication/pass.hpp \
  core/analysis/copies_and_calls/pass.cpp core/analysis/copies_and_calls/pass.hpp \
  core/analysis/counters/clocks.cpp core/analysis/counters/clocks.hpp \
  core/analysis/counters/counters.cpp core/analysis/counters/counters.hpp \
  core/analysis/counters/pass.cpp core/analysis/counters/pass.hpp \
  core/analysis/counters/tables.cpp core/analysis/counters/tables.hpp \
  core/analysis/difference/difference.cpp core/analysis/difference/difference.hpp \
  core/analysis/difference/memory_changes.cpp core/analysis/difference/memory_changes.hpp \
  core/analysis/difference/noise.cpp core/analysis/difference/noise.hpp \
  core/analysis/difference/run_changes.cpp core/analysis/difference/run_changes.hpp \
  core/analysis/efficiency/class_times.cpp core/analysis/efficiency/class_times.hpp \
  core/analysis/efficiency/faults.cpp core/analysis/efficiency/faults.hpp \
  core/analysis/efficiency/hints.cpp core/analysis/efficiency/hints.hpp \
  core/analysis/efficiency/kernel_symptoms.cpp core/analysis/efficiency/kernel_symptoms.hpp \
  core/analysis/efficiency/pass.cpp core/analysis/efficiency/pass.hpp \
  core/analysis/efficiency/speedups.cpp core/analysis/efficiency/speedups.hpp \
  core/analysis/gpu_time/partition.cpp core/analysis/gpu_time/partition.hpp \
  core/analysis/gpu_time/pass.cpp core/analysis/gpu_time/pass.hpp \
  core/analysis/hangs/hang_stacks.cpp core/analysis/hangs/hang_stacks.hpp \
  core/analysis/hangs/hang_text.cpp core/analysis/hangs/hang_text.hpp \
  core/analysis/hangs/last_moments.cpp core/analysis/hangs/last_moments.hpp \
  core/analysis/hangs/last_stacks.cpp core/analysis/hangs/last_stacks.hpp \
  core/analysis/hangs/pass.cpp core/analysis/hangs/pass.hpp \
  core/analysis/hangs/stalls.cpp core/analysis/hangs/stalls.hpp \
  core/analysis/host/causes.cpp core/analysis/host/causes.hpp \
  core/analysis/host/delays.cpp core/analysis/host/delays.hpp \
  core/analysis/host/delay_sums.cpp \
  core/analysis/host/delay_text.cpp core/analysis/host/delay_text.hpp \
  core/analysis/host/host_table.cpp core/analysis/host/host_table.hpp \
  core/analysis/host/idle_lines.cpp core/analysis/host/idle_lines.hpp \
  core/analysis/host/idle_paths.cpp core/analysis/host/idle_paths.hpp \
  core/analysis/host/idle_tree.cpp core/analysis/host/idle_tree.hpp \
  core/analysis/host/pass.cpp core/analysis/host/pass.hpp \
  core/analysis/host/remedies.cpp core/analysis/host/remedies.hpp \
  core/analysis/host/waits.cpp core/analysis/host/waits.hpp \
  core/analysis/host/lines/activity.cpp core/analysis/host/lines/activity.hpp \
  core/analysis/host/lines/explanation.cpp core/analysis/host/lines/explanation.hpp \
  core/analysis/host/lines/catalogue.cpp core/analysis/host/lines/catalogue.hpp \
  core/analysis/host/lines/join.cpp core/analysis/host/lines/join.hpp \
  core/analysis/host/lines/lines.cpp core/analysis/host/lines/lines.hpp \
  core/analysis/host/lines/loader_advice.cpp core/analysis/host/lines/loader_advice.hpp \
  core/analysis/host/lines/place.cpp core/analysis/host/lines/place.hpp \
  core/analysis/host/lines/threads.cpp core/analysis/host/lines/threads.hpp \
  core/analysis/kernels/kernel_table.cpp core/analysis/kernels/kernel_table.hpp \
  core/analysis/kernels/pass.cpp core/analysis/kernels/pass.hpp \
  core/analysis/kernels/total_json.hpp \
  core/analysis/layout/channels.cpp core/analysis/layout/channels.hpp \
  core/analysis/layout/flow_role.cpp core/analysis/layout/flow_role.hpp \
  core/analysis/layout/flows.cpp core/analysis/layout/flows.hpp \
  core/analysis/layout/groups.cpp core/analysis/layout/groups.hpp \
  core/analysis/layout/pass.cpp core/analysis/layout/pass.hpp \
  core/analysis/layout/pipelines.cpp core/analysis/layout/pipelines.hpp \
  core/analysis/layout/program_order.cpp core/analysis/layout/program_order.hpp \
  core/analysis/layout/tables.cpp core/analysis/layout/tables.hpp \
  core/analysis/layout/traffic.hpp \
  core/analysis/layout/uses.cpp core/analysis/layout/uses.hpp \
  core/analysis/memory/blocks.cpp core/analysis/memory/blocks.hpp \
  core/analysis/memory/faulty_ranks.hpp \
  core/analysis/memory/findings.cpp core/analysis/memory/findings.hpp \
  core/analysis/memory/fuller_ranks.cpp core/analysis/memory/fuller_ranks.hpp \
  core/analysis/memory/growth.cpp core/analysis/memory/growth.hpp \
  core/analysis/memory/history.cpp core/analysis/memory/history.hpp \
  core/analysis/memory/levels.cpp core/analysis/memory/levels.hpp \
  core/analysis/memory/out_of_memory.cpp core/analysis/memory/out_of_memory.hpp \
  core/analysis/memory/pass.cpp core/analysis/memory/pass.hpp \
  core/analysis/memory/peaks.hpp \
  core/analysis/memory/phrases.cpp core/analysis/memory/phrases.hpp \
  core/analysis/memory/rank_levels.cpp core/analysis/memory/rank_levels.hpp \
  core/analysis/memory/reader.cpp core/analysis/memory/reader.hpp \
  core/analysis/memory/results.cpp core/analysis/memory/results.hpp \
  core/analysis/memory/tables.cpp core/analysis/memory/tables.hpp \
  core/analysis/libraries/pass.cpp core/analysis/libraries/pass.hpp \
  core/analysis/pass.hpp \
  core/analysis/passes.cpp core/analysis/passes.hpp \
  core/analysis/operators/achieved.cpp core/analysis/operators/achieved.hpp \
  core/analysis/operators/attention_cost.cpp \
  core/analysis/operators/convolution_cost.cpp \
  core/analysis/operators/cost.cpp core/analysis/operators/cost.hpp \
  core/analysis/operators/elementwise_cost.cpp \
  core/analysis/operators/matmul_cost.cpp \
  core/analysis/operators/operands.hpp \
  core/analysis/operators/pass.cpp core/analysis/operators/pass.hpp \
  core/analysis/operators/rating.cpp core/analysis/operators/rating.hpp \
  core/analysis/operators/rows.cpp core/analysis/operators/rows.hpp \
  core/analysis/operators/slice_join.cpp core/analysis/operators/slice_join.hpp \
  core/analysis/operators/tables.cpp core/analysis/operators/tables.hpp \
  core/analysis/operators/totals.cpp core/analysis/operators/totals.hpp \
  core/analysis/problems/advice.cpp core/analysis/problems/advice.hpp \
  core/analysis/problems/cut_recordings.cpp core/analysis/problems/cut_recordings.hpp \
  core/analysis/problems/pass.cpp core/analysis/problems/pass.hpp \
  core/analysis/problems/problem_list.cpp core/analysis/problems/problem_list.hpp \
  core/analysis/problems/window_problems.cpp core/analysis/problems/window_problems.hpp \
  core/analysis/ranges/durations.cpp core/analysis/ranges/durations.hpp \
  core/analysis/ranges/helper_threads.cpp core/analysis/ranges/helper_threads.hpp \
  core/analysis/ranges/pass.cpp core/analysis/ranges/pass.hpp \
  core/analysis/ranges/range_names.cpp core/analysis/ranges/range_names.hpp \
  core/analysis/ranges/range_table.cpp core/analysis/ranges/range_table.hpp \
  core/analysis/ranges/range_tree.cpp core/analysis/ranges/range_tree.hpp \
  core/analysis/replay/critical_path.cpp \
  core/analysis/replay/draft.cpp core/analysis/replay/draft.hpp \
  core/analysis/replay/even_work.cpp core/analysis/replay/even_work.hpp \
  core/analysis/replay/events.cpp core/analysis/replay/events.hpp \
  core/analysis/replay/graph.cpp core/analysis/replay/graph.hpp \
  core/analysis/replay/host.cpp \
  core/analysis/replay/host_changes.cpp core/analysis/replay/host_changes.hpp \
  core/analysis/replay/order.cpp \
  core/analysis/replay/pass.cpp core/analysis/replay/pass.hpp \
  core/analysis/replay/run.cpp core/analysis/replay/run.hpp \
  core/analysis/replay/sample.cpp core/analysis/replay/sample.hpp \
  core/analysis/replay/savings.cpp core/analysis/replay/savings.hpp \
  core/analysis/replay/scenario.cpp core/analysis/replay/scenario.hpp \
  core/analysis/replay/streams.cpp \
  core/analysis/stacks_now/job_stacks.cpp core/analysis/stacks_now/job_stacks.hpp \
  core/analysis/stacks_now/process_stack.cpp core/analysis/stacks_now/process_stack.hpp \
  core/analysis/steps/framework_marks.cpp core/analysis/steps/framework_marks.hpp \
  core/analysis/steps/from_kernels.cpp core/analysis/steps/from_kernels.hpp \
  core/analysis/steps/from_ranges.cpp core/analysis/steps/from_ranges.hpp \
  core/analysis/steps/kernel_period.cpp core/analysis/steps/kernel_period.hpp \
  core/analysis/steps/landmarks.cpp core/analysis/steps/landmarks.hpp \
  core/analysis/steps/other_work.cpp core/analysis/steps/other_work.hpp \
  core/analysis/steps/phases.cpp core/analysis/steps/phases.hpp \
  core/analysis/steps/range_calls.cpp core/analysis/steps/range_calls.hpp \
  core/analysis/steps/requests.cpp core/analysis/steps/requests.hpp \
  core/analysis/steps/sequence.cpp core/analysis/steps/sequence.hpp \
  core/analysis/steps/step_statistics.cpp core/analysis/steps/step_statistics.hpp \
  core/analysis/steps/steps.cpp core/analysis/steps/steps.hpp \
  core/analysis/steps/survey.cpp core/analysis/steps/survey.hpp \
  core/analysis/stragglers/batches.cpp core/analysis/stragglers/batches.hpp \
  core/analysis/stragglers/evidence.cpp core/analysis/stragglers/evidence.hpp \
  core/analysis/stragglers/experts.cpp core/analysis/stragglers/experts.hpp \
  core/analysis/stragglers/lag.cpp core/analysis/stragglers/lag.hpp \
  core/analysis/stragglers/late_ranks.cpp core/analysis/stragglers/late_ranks.hpp \
  core/analysis/stragglers/links.cpp core/analysis/stragglers/links.hpp \
  core/analysis/stragglers/micro_batches.cpp core/analysis/stragglers/micro_batches.hpp \
  core/analysis/stragglers/pass.cpp core/analysis/stragglers/pass.hpp \
  core/analysis/stragglers/remedies.cpp core/analysis/stragglers/remedies.hpp \
  core/analysis/stragglers/roles.cpp core/analysis/stragglers/roles.hpp \
  core/analysis/stragglers/rounds.cpp core/analysis/stragglers/rounds.hpp \
  core/analysis/stragglers/stages.cpp core/analysis/stragglers/stages.hpp \
  core/analysis/stragglers/straggler_text.cpp core/analysis/stragglers/straggler_text.hpp \
  core/analysis/stragglers/verdict.cpp core/analysis/stragglers/verdict.hpp \
  core/analysis/stragglers/workload.cpp core/analysis/stragglers/workload.hpp \
  core/analysis/uneven_steps/drift.cpp core/analysis/uneven_steps/drift.hpp \
  core/analysis/uneven_steps/pass.cpp core/analysis/uneven_steps/pass.hpp \
  core/analysis/uneven_steps/slow_steps.cpp core/analysis/uneven_steps/slow_steps.hpp \
  core/analysis/uneven_steps/stall_series.cpp core/analysis/uneven_steps/stall_series.hpp \
  core/analysis/usage/pass.cpp core/analysis/usage/pass.hpp \
  core/analysis/watch/judge_run.cpp core/analysis/watch/judge_run.hpp \
  core/analysis/watch/slowdowns.cpp core/analysis/watch/slowdowns.hpp \
  core/analysis/watch/watched_line.cpp core/analysis/watch/watched_line.hpp \
  core/analysis/watch/watched_stalls.cpp core/analysis/watch/watched_stalls.hpp \
  core/analysis/watch/watched_steps.cpp core/analysis/watch/watched_steps.hpp \
  core/analysis/watch/whole_run.hpp \
  core/analysis/windows/windows.cpp core/analysis/windows/windows.hpp
