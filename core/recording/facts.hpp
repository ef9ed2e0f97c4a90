// The names of Fact rows. They are part of the format: never renamed, only added to.
#pragma once

namespace gpu_profile::recording::fact {

// ---- In every recording
inline constexpr const char* role = "role";  // one of the next three
inline constexpr const char* role_process = "process";
inline constexpr const char* role_agent = "agent";
inline constexpr const char* role_supervisor = "supervisor";  // only where the agents or the job failed
inline constexpr const char* host = "host";
inline constexpr const char* writer_version = "version";
// Followed by the name of a field of the Session (core/session/session.hpp).
inline constexpr const char* session_prefix = "session.";
// Followed by the kind of a problem; the value is the sentence for the user.
inline constexpr const char* problem_prefix = "problem.";
// The writer finished in order. For a process, the value is its exit code, or `ended_outlived` if it ran on
// after the job's end; it is empty where that was not recorded.
inline constexpr const char* ended = "ended";
inline constexpr const char* ended_outlived = "outlived";
// Where only the latest stretch is kept: a name that the files of one recording share, and this
// file's number among them, from 0. Each repeats the latest facts.
inline constexpr const char* series = "series";
inline constexpr const char* part = "part";

// ---- Of a process
inline constexpr const char* pid = "pid";
// Unique on its host, also where a process calls exec or has a PID namespace.
inline constexpr const char* process_id = "process-id";
inline constexpr const char* parent_pid = "parent-pid";
inline constexpr const char* program = "program";
// Its command line without secrets, with `command_separator` between the words.
inline constexpr const char* command = "command";
inline constexpr char command_separator = '\x1f';
// Followed by what it is the version of, such as "nccl" or "torch".
inline constexpr const char* version_prefix = "version.";
inline constexpr const char* cpus = "cpus";  // "0-3,8": where it may run
// "ulimit -v" or "ulimit -d", if the process ran under that limit.
inline constexpr const char* memory_limit = "memory-limit";
inline constexpr const char* cupti_version = "cupti.version";
inline constexpr const char* cupti_path = "cupti.path";
// Followed by the name of a variable that may hold the rank or the job's size.
inline constexpr const char* variable_prefix = "variable.";
// Followed by the name of a field of the Placement note (core/session/placement_note.hpp).
inline constexpr const char* placement_prefix = "placement.";
// Its computing kernels are merged into runs.
inline constexpr const char* reduced = "reduced";

// These three hold until they come again with an empty value.
// It has written all that it had, and is calling exec.
inline constexpr const char* exec = "exec";
// Where only the latest stretch is kept: no GPU work has finished since this one's time.
inline constexpr const char* paused = "paused";
// CUPTI has no times for some work, the first of which was launched at this one's time. The value has
// fields (core/base/fields.hpp): its "count"; the mangled name of the "first", if that is a kernel;
// "communicates" if any is a communication kernel; and "blocked" if CUPTI could not be asked, so that some
// of it may have finished.
inline constexpr const char* untimed = "untimed";

// These may come many times, and each one counts. Their times say when the recorded tracing began and ended;
inline constexpr const char* tracing_began = "tracing.began";
inline constexpr const char* tracing_ended = "tracing.ended";
// and when the window whose number is their value filled the recording, or had its trigger raised here.
inline constexpr const char* full = "full";
inline constexpr const char* start_raised = "trigger.start";
inline constexpr const char* stop_raised = "trigger.stop";

// All that came before its time has been written, or was outside any window.
inline constexpr const char* whole = "whole";
inline constexpr const char* stop_without_start = "trigger.stray-stop";
// While it waits for a range: how many have matched, and a sample of the names of all.
inline constexpr const char* trigger_matches = "trigger.matches";
inline constexpr const char* trigger_names = "trigger.names";
// "traced" or "untraced", if the program uses MPI.
inline constexpr const char* mpi = "mpi";
// Followed by a GPU's ordinal. The value has the fields that counters.hpp names in `gpu_limit`.
inline constexpr const char* gpu_limits_prefix = "gpu-limits.";
// Followed by a thread's id; the value is its name.
inline constexpr const char* thread_prefix = "thread.";
// Another client of CUPTI, such as torch.profiler, traced the process too.
inline constexpr const char* cupti_shared = "cupti.shared";
// Native stacks were wanted, and perf may not sample running threads. The value says why.
inline constexpr const char* perf_refusal = "perf.refusal";
// As problem_prefix, for a problem of the counters alone.
inline constexpr const char* counter_problem_prefix = "counter-problem.";
// The recording was made from another tool's trace, which this names.
inline constexpr const char* imported = "imported";
// Of a trace with shapes: the elements in the inputs of its average matrix product, convolution or attention.
inline constexpr const char* mean_input = "mean_input";

// ---- Of an agent
inline constexpr const char* node_index = "node.index";  // the first node is 0
inline constexpr const char* node_count = "node.count";
// The launch on the first node's monotonic clock, in nanoseconds: the zero of the common clock.
inline constexpr const char* origin = "origin";
// How many processes of the node initialised CUDA with the collector loaded.
inline constexpr const char* collectors = "collectors";
// Followed by "ADDRESS.BUILD_ID" of a native Frame whose module only a container had. Each line has the
// encoded fields "function", "file" and "line": first of the function there, and then of those that are
// inlined.
inline constexpr const char* frame_prefix = "frame.";

// ---- Of an agent or a supervisor: how things ended. core/session/endings.hpp has their values.
// Followed by a process's `process_id`.
inline constexpr const char* process_end_prefix = "process-end.";
// Followed by the number of a Slurm task, or by `script`. Only of those that failed.
inline constexpr const char* task_end_prefix = "task-end.";
inline constexpr const char* script = "script";
// Slurm has begun to end the job.
inline constexpr const char* job_end = "job-end";

}  // namespace gpu_profile::recording::fact
