gpu-profile-options(7)

# NAME

gpu-profile-options - the GPU profiling options of srun, sbatch and salloc

# SYNOPSIS

*srun --gpu-profile* [_options_] _command_

# DESCRIPTION

Records the kernels, copies, launches, synchronisations, NVTX ranges and NCCL calls of every process
of a job that uses a GPU, on one clock, and ends the job's log with a summary. The program needs no
change. Its exit code, stdout and stdin stay as they are, and when profiling cannot work the job
runs anyway.

Any of the options turns profiling on. A bad value is refused before the job starts. Keywords may be
in any letter case. Numbers are decimal, also with leading zeros, and blanks around a value are
ignored, except in a _GLOB_. The command line beats *#SBATCH*, which beats the site's defaults. A time has one
of the units _ms_, _s_, _m_, _h_ and _d_, as in _90s_ or _1.5h_. A _GLOB_ matches a range's whole name
as the program wrote it.

# OPTIONS

*--gpu-profile*[=_EXTRAS_]
	Profile the job. _EXTRAS_ is a comma-separated list; see *EXTRAS*. With _none_, do not profile,
	whatever else is given or inherited.

*--gpu-profile-output*=_DIR_
	The profile's folder, relative to the step's working directory. It is made with mode 0700. A name
	that is taken gets _-2_, _-3_ and so on. As in sbatch, _%j_ is the job, _%s_ the step, _%x_ the
	job's name, _%A_ and _%a_ the array job and task, _%u_ the user and _%%_ a percent sign.
	A leading _~_ or _~USER_ is that home folder. Default: _gpu-profile-%j.%s_.

	The profile goes inside _DIR_, under the default name, where _DIR_ is the working folder, a folder
	above it, or your home. It does so too in an existing folder that is no profile, if _DIR_ ends in a
	slash or nothing can be made beside it.

*--gpu-profile-start*=_WHEN_
	_launch_ (the default); a delay from the launch or from the last window; _profiler-api_, at
	cudaProfilerStart; _nvtx:GLOB_[_@N_], at the entry of the Nth range that matches; or _manual_, at
	*gpu-profile start*.

*--gpu-profile-stop*=_WHEN_
	_exit_; a duration from the window's start; _profiler-api_, at cudaProfilerStop; _nvtx:GLOB_[_@N_],
	at the end of the Nth match inside the window; or _manual_. The job runs on. Default: as the start
	for _profiler-api_ and _manual_, and else _exit_.

*--gpu-profile-windows*=_N_
	How many windows may open, or _unlimited_. Default: unlimited for _profiler-api_ and _manual_, and
	else 1.

*--gpu-profile-keep*=_DURATION_
	Keep only the latest stretch of this length, for a long job that may fail on its third day. Disk
	and memory then stay flat. The stretch counts back from the last GPU work that all ranks have
	recorded, however long the job hung after that.

*--gpu-profile-max-size*=_SIZE_
	When one rank's recording of a window reaches about this size, the window closes for all ranks.
	With *--gpu-profile-keep* it shortens the stretch instead. A size has one of the units _B_, _K_,
	_M_, _G_ and _T_. Default: _256M_.

*--gpu-profile-ranks*=_LIST_
	The ranks that keep their kernel timeline, such as _0,8-15_. The others keep what the comparison
	across ranks needs. The report names any that the job does not have. Default: _all_.

*--gpu-profile-step*=_GLOB_
	The range that is one step. Default: detected.

*--gpu-profile-bind*=_MODE_
	_near_ (the default), _single_ or _none_. See *PLACEMENT*.

*--gpu-profile-counters*=_LIST_
	The hardware counters to sample, by Nsight Compute's names, with or without _.avg_ or _.sum_. It implies
	_counters_. Default: SM and tensor activity, DRAM, cycles, and PCIe and NVLink where they fit one pass.

*--gpu-profile-counter-period*=_DURATION_
	How long one sample lasts, from _0.1ms_ to _100ms_. It implies _counters_. Default: _1ms_, and up to
	_20ms_ where *--gpu-profile-stop* or *--gpu-profile-keep* is a duration of over a minute.

# EXTRAS

_counters_
	Sample hardware counters, clocks, power, temperature and network traffic, and give them for each
	range, step and long kernel. See _counters.md_ in the documentation.

_cuda-calls_
	Record every CUDA call, and not only those that launch, copy or synchronise. PyTorch makes about
	18 for each kernel, so this costs more.

_whole-graphs_
	Record each launch of a CUDA graph as one span, which is cheaper than its kernels one by one.
	The span counts as compute, also where NCCL waits inside it, so such waits cannot show a straggler.

_mpi_
	Record the program's blocking MPI calls, and count them as communication.

_containers_
	Bind the collector into Apptainer containers, where the site has not. Apptainer refuses binds with
	*--writable*, so the bind is left out where the command has that or _apptainer_ ... *-w*. Do not use
	this extra where a script adds that option.

# WINDOWS

All ranks have the same window, and none waits for another. One rank's trigger is enough. A window
that the program raised holds the GPU work that was launched in it, also if that runs later; a rank
that raised no trigger is cut at its nearest step boundary. _N_ counts on each rank, from 1. NVTX
triggers match plain and registered strings in any domain.

A _manual_ window opens 1.2 s after *gpu-profile start*. A *gpu-profile stop* before that calls it off.
It keeps its number, but has no report and does not count towards *--gpu-profile-windows*.

When a window closes, its report is written and announced while the job runs on. A trigger that never
fires is reported, with the range names that were seen.

# BATCH JOBS AND ALLOCATIONS

Given to *sbatch* or *salloc*, the options apply to each *srun* in the job, and each gets a profile of
its own. What a batch script starts otherwise, by mpirun or ssh too, goes into one more profile, for
which _%s_ is _batch_. A step that only inherited the options and uses no GPU leaves no folder and no
message.

Each profile takes one more step id, for its agents.

# PLACEMENT

Local task _i_ gets the closest free GPU where Slurm has already bound its CPUs, and else the _i_-th.
It is bound to its share of the cores near that GPU, and prefers the memory there. A node's only
task, such as torchrun, keeps the cores of all its GPUs. Each process is then bound again, with all
its threads, to the GPU that it really uses.

Binding never makes two tasks share a core or a hardware thread that they did not share before. The
tasks of a node first tell each other which CPUs and GPUs Slurm gave them. Where the cores near the GPUs
are too few, tasks change places if that helps, and the rest stay where they are. All of them stay if
one task's GPU cannot be located, or if one has not answered within 5 s. A process that opens another GPU
than its task's leaves the task's CPUs only if Slurm had not bound the tasks apart.

Binding stays inside what Slurm allotted, and leaves no task fewer CPUs than *--cpus-per-task*. It
yields to *--cpu-bind*, *--mem-bind*, mpirun, numactl, taskset, *OMP_PLACES* and *OMP_PROC_BIND*. The
rank reports say what it changed, or why it changed nothing.

_near_ leaves all GPUs visible, since hiding them breaks _set_device(local_rank)_ and NVLink. _single_
also makes the task's GPU its only visible one, for programs that always use device 0. _none_ changes
nothing. *gpu-profile placement* shows the plan.

# ENVIRONMENT

*GPU_PROFILE_DEVICE*
	Set in each task to the CUDA index of its GPU, unless the mode is _none_. On a node that mixes GPU
	models this needs *CUDA_DEVICE_ORDER=PCI_BUS_ID*.

*GPU_PROFILE_CUPTI*
	The path of the libcupti.so to load into a program that has not loaded one. Without it, the
	collector looks beside the program's CUDA runtime, on the library path, and under *CUDA_HOME*,
	*CUDA_PATH*, the toolkit of the build and _/usr/local/cuda_.

*PATH*
	Gets a folder in front with two small scripts. _ssh_ passes the profile's variables to the job's own
	hosts, and _ncu_ makes way for Nsight Compute.

# EXAMPLES

Thirty seconds from the sixth minute of a training job:

	srun --gpu-profile-start=5m --gpu-profile-stop=30s torchrun train.py

Steps 10 to 14:

	srun --gpu-profile-start=nvtx:iteration10 --gpu-profile-stop='nvtx:iteration\*@5' python train.py

The last five minutes, however the job ends:

	sbatch --gpu-profile-keep=5m week.sh

# SEE ALSO

*gpu-profile*(1), *gpu-profile-admin*(8), *srun*(1)
