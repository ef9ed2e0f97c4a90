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
in any letter case. The command line beats *#SBATCH*, which beats the site's defaults.

# OPTIONS

*--gpu-profile*[=none]
	Profile the job. With _none_, do not, whatever else is given or inherited.

*--gpu-profile-output*=_DIR_
	The profile's folder, relative to the step's working directory. It is made with mode 0700. A name
	that is taken gets _-2_, _-3_ and so on. As in sbatch, _%j_ is the job, _%s_ the step, _%x_ the
	job's name, _%A_ and _%a_ the array job and task, _%u_ the user and _%%_ a percent sign.
	Default: _gpu-profile-%j.%s_.

*--gpu-profile-start*=_WHEN_
	_launch_ (the default), or a delay from the launch. A time has one of the units _ms_, _s_, _m_,
	_h_ and _d_, as in _90s_ or _1.5h_.

*--gpu-profile-stop*=_WHEN_
	_exit_ (the default), or a duration from the window's start. The job runs on.

*--gpu-profile-max-size*=_SIZE_
	When one rank's recording reaches about this size, the window closes for all ranks. A size has
	one of the units _B_, _K_, _M_, _G_ and _T_. Default: _256M_.

*--gpu-profile-bind*=_MODE_
	_near_ (the default), _single_ or _none_. See *PLACEMENT*.

# BATCH JOBS AND ALLOCATIONS

Given to *sbatch* or *salloc*, the options apply to each *srun* in the job, and each gets a profile of
its own. What a batch script starts otherwise goes into one more profile, for which _%s_ is _batch_.
A step that only inherited the options and uses no GPU leaves no folder and no message.

Each profile takes one more step id, for its agents.

# PLACEMENT

Local task _i_ gets the closest free GPU where Slurm has already bound its CPUs, and else the _i_-th.
It is bound to its share of the cores near that GPU, and prefers the memory there. A node's only
task, such as torchrun, keeps the cores of all its GPUs. Each process is then bound again, with all
its threads, to the GPU that it really uses.

Binding stays inside what Slurm allotted, and leaves no task fewer CPUs than *--cpus-per-task*. It
yields to *--cpu-bind*, *--mem-bind*, mpirun, numactl, taskset, *OMP_PLACES* and *OMP_PROC_BIND*. The
rank reports say what it changed.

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

# EXAMPLES

Thirty seconds from the sixth minute of a training job:

	srun --gpu-profile-start=5m --gpu-profile-stop=30s torchrun train.py

# SEE ALSO

*gpu-profile*(1), *gpu-profile-admin*(8), *srun*(1)
