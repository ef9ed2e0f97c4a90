gpu-profile(1)

# NAME

gpu-profile - record, control and read GPU profiles

# SYNOPSIS

*gpu-profile run* [_options_] *--* _command_

*gpu-profile start*|*stop*|*status* [_options_] _JOB_[._STEP_]

*gpu-profile stacks* [_options_] _JOB_[._STEP_]

*gpu-profile report* [_options_] _DIR_...

*gpu-profile diff* [_options_] _DIR_A_[:_WINDOW_] _DIR_B_[:_WINDOW_]

*gpu-profile export* _DIR_ *--format*=_FORMAT_ *-o* _PATH_ [_options_]

*gpu-profile import* _PATH_... *-o* _DIR_ [*--label* _KEY_=_VALUE_]

*gpu-profile survey* [*--json*] _DIR_...

*gpu-profile placement --tasks* _N_ [_options_]

*gpu-profile doctor* [*--job* [*--wait*=_TIME_] [*--* _srun-options_]]

# DESCRIPTION

Under Slurm, *srun --gpu-profile* records a job and reports on it; see *gpu-profile-options*(7). This
command controls such a job while it runs, works with the profile afterwards, and can also record a program
without the Slurm plugin.

A profile is a folder with these contents:

```
summary.txt  summary.json  report.html
ranks/rank-00000.txt  ranks/rank-00000.json  ...
windows/001/ ...
recordings/
```

_recordings/_ holds the raw events, and everything else is a report. The reports at the top level are those
of the latest window, which is the latest stretch of time that was recorded. They also list all windows,
and have the alerts and what the watch saw of the whole run. Reports can always be built
again from the recordings, even while the job runs or after it was killed.

# COMMON OPTIONS

Numbers are decimal, even with leading zeros. A path may start with _~_ or _~USER_.

If *-o* names a folder to write into, such as _._, _~_ or _results/_, the result is created inside it, by the
same rules as for *--gpu-profile-output*. It is then called _gpu-profile-merged_, _gpu-profile-imported_, or
_gpu-profile-export_ with the format's suffix, and the command prints the name.

If stderr is a terminal, a command that takes more than half a second shows its progress there, in one line that it
wipes in the end. *GPU_PROFILE_PROGRESS_DELAY_MS* sets another delay. A log or a pipe never gets that line.

Bash and zsh complete this command's words once it is installed. Zsh also completes our options of srun, sbatch and
salloc. For bash to do that, source _/usr/share/bash-completion/completions/gpu-profile-slurm_ in _~/.bashrc_.

*report*, *diff* and *export* take these options:

*--window* _N_
	The window to use, counted from 1. The default is the latest.

*--step* _GLOB_
	The NVTX range that is one step of the program, or _none_ for a server.

*stacks*, *report*, *diff* and *import* take this one:

*--user-code* _GLOB_[,...]
	The source files that count as your own code, as for *--gpu-profile-user-code*. It replaces the value
	that the job was given. *import* keeps it with the profile.

# COMMANDS

## run

Profiles a command without the plugin. Use it on a workstation, or around srun, mpirun or a launcher that
uses ssh.

It takes the options of *gpu-profile-options*(7) without their _gpu-profile-_ prefix. Extras are given as
*--with*=_EXTRAS_, and *-o* is short for *--output*. *--bind=single* is not available, because it needs the
plugin. Outside a Slurm job, the folder's default name is made from the date, the time and the process id.

## start, stop, status

*start* opens a window in a job that is watched, or whose *--gpu-profile-start* is _manual_ or _slow_. *stop*
closes the open window. *status* says what the profile is doing, and shows the job's state, its step rate and
the trend of that, its fullest GPU and its alerts. See _watch.md_ in the documentation.

They work from a login node, and only for the job's owner. Each reaches the job by running a short,
overlapping job step of one task. _JOB_ is a job id, a task of an array such as _123_4_, or _local_ for a
*gpu-profile run* on this host.

*--for* _LENGTH_
	With *start*: closes the window again after a duration such as _10s_, or after _step:N_ whole steps.

*--json*
	With *status*: prints JSON instead of text, one document for each of the job's running profiles.

## stacks

Shows where each rank of a running job is now. Ranks with equal stacks are merged, and the odd ones come
first: those that stand still while the others wait or work. For each group it shows the stack and the state
of the thread that launches GPU work, with _>_ before your own line, and lists the other threads.

It works while the job hangs, and whether or not a window is open. The job is neither stopped nor signalled.
A node or a process that does not answer is named, and the others are shown. It reaches the job as *status*
does, and only for the job's owner. It fails if the job has the extra _no-stacks_, or if no rank has opened a
GPU yet. See _hangs.md_ in the documentation.

*--json*
	Prints JSON instead of text, one document for each of the job's running profiles.

## report

Builds the reports of a profile from its recordings, and prints the summary.

*--ranks* _LIST_
	Prints the reports of these ranks instead of the summary. _LIST_ is a list such as _0,8-15_.

*--range* _GLOB_
	Prints each call of the matching ranges instead, and builds no reports. With *--ranks*, it prints
	only the calls of those ranks.

*--json*
	Prints JSON instead of text. With *--ranks*, that is one document for each rank.

*-o*, *--output* _DIR_
	Copies the recordings of all the given folders into this new folder, and builds the reports there.
	Use it to merge a profile that each node wrote to its own disk, or to report on a profile that you
	cannot write to. It is required if you give more than one folder.

The following options are for the HTML page. See _page.md_ in the documentation.

*--page* _PATH_
	Writes the page to this file, and nothing into the profile's folder. An existing file is replaced only if its
	name ends in _.html_.

*--page-ranks* _LIST_
	The ranks for the page's timeline, up to 64. By default a large job has those of the findings, and some peers.

*--page-steps* _LIST_
	The steps of which the timeline has the most detail, such as _100-102_.

*--page-from* _TIME_, *--page-to* _TIME_
	The same for a stretch of time, counted from the job's launch.

*--no-source*
	Leaves the lines of your source code out of the page.

## diff

Shows what became faster or slower from profile A to profile B. It compares the median, mean and p99 of the
step, the parts of the GPU's time, the ranges, collectives and kernels, the classes of kernels, and the peaks
of memory. Operators and library calls are compared if both profiles have them. It lists the arguments, labels
and versions that differ, and the findings that are new or gone. It also says whether the spread of the steps
explains a change; see _guide.md_ in the documentation.

_DIR_:_WINDOW_ chooses a window for that side alone, as in _p:1 p:2_, and overrides *--window*. If a folder
has that whole name, colon included, then that folder is meant.

*--fail-above* _PERCENT_
	Exits with status 3 if B's step is slower than A's by more than this, such as _5%_, even if that is
	within the noise. If only another measure than that of *--by* is above the limit, it says so and exits
	with 0.

*--by* _MEASURE_
	Judges the step by its _median_ (the default), _mean_ or _p99_. A slowdown that affects only a few
	steps does not change the median.

*--page* _PATH_
	Also writes the comparison to this file, as an HTML page. See _charts.md_ in the documentation.

*--json*
	Prints JSON instead of text.

## export

Writes the events, the stacks or a table of a profile in a format that other tools can open. See _export.md_ in the documentation.

*--format* _FORMAT_
	_perfetto_, _kineto_, _sqlite_, _csv_, _otf2_, _pprof_ or _folded_.

*-o*, *--output* _PATH_
	The file to create, or for _kineto_ and _otf2_ the folder to create. With _csv_ and _folded_, _-_ means stdout.

*--table* _NAME_
	With _csv_, writes that table of the reports instead of the events. A name that the profile lacks gets a list
	of those that it has.

*--measure* _MEASURE_
	What _folded_ sums, and what a _pprof_ profile opens on: _gpu_ (the time of kernels and copies), _idle_ (the time
	in which the GPU idled), _host_ (each thread's time) or _kernels_ (their number). By default _folded_ has _gpu_
	and _idle_ together, and _pprof_ opens on _gpu_.

*--ranks* _LIST_
	Exports only these ranks.

*--from* _TIME_, *--to* _TIME_
	Exports only this stretch. The times count from the job's launch, as in _90s_.

## import

Turns traces of PyTorch's profiler, or SQLite exports of Nsight Systems or of *export*, into a profile, which all other
commands can then read. Each _PATH_ is such a file or a folder of them, and *-o* or *--output* names the folder to
create. See _import.md_ and _import-nsys.md_ in the documentation.

*--label* _KEY_=_VALUE_[,...]
	Notes to keep with the profile, as for *--gpu-profile-label*.

## survey

Searches the folders, and those inside them, for profiles and for the digests of a site's spool. It prints a
row for each, with its GPU hours, the hours and the share that it loses, and its first finding. The one that
loses the most comes first. Then come the sums by cause, and the nodes and GPUs that several jobs blame. See
_sites.md_ in the documentation.

It reads only _summary.json_ of a profile, and builds no reports. Hidden folders are not searched, and a link
is followed only if it leads straight to a profile. A file that cannot be read is named on stderr and
skipped. It fails if nothing can be read.

*--json*
	Prints JSON instead of text.

## placement

Shows which GPUs, CPUs and NUMA nodes the tasks of one node would get.

*--tasks* _N_
	The number of tasks on the node.

*--topology* _XML_
	Plans for another machine, described by the file that *lstopo* _FILE.xml_ of hwloc 2 or 3 writes
	there. The default is this machine.

*--cpus* _LIST_, *--gpus* _LIST_
	The CPUs and GPUs that the job step has on the node. GPUs count from 0, in PCI order. The default is
	all of them.

*--cpus-per-task* _N_
	The same as for *srun*.

*--bind* _MODE_
	_near_ (the default) or _single_.

*--json*
	Prints JSON instead of text.

## doctor

Checks this host and its cluster, and says what to fix. It also names each setting in _plugstack.conf_ that
the plugin ignores, and checks the site's spool, the order of the plugin and pyxis, and what enroot and Apptainer
mount into containers. Run it on a login node, and under srun to check a compute node.

Under salloc or in a batch script, it also profiles an empty job step on all of the job's nodes. If that
fails, it shows srun's messages.

*--job*
	Profiles a real job of a few seconds, with one task and one GPU on each of two nodes. Each task launches
	100 kernels through the driver, so no compiler is needed. The nodes need a CUPTI, which a CUDA module or
	*GPU_PROFILE_CUPTI* may supply. If Slurm can never give the job two nodes, it takes one. Inside an
	allocation, it is a step on that allocation's nodes and GPUs.

	It then says whether the plugin runs on each node, the collector loads, CUPTI records every kernel, the
	tasks are pinned, the agents meet and agree on a clock, the current folder is shared, and the report is
	written. The profile is kept in the current folder only if one of those fails.

	The output is plain text for a bug report. It has the versions of Slurm, MPI, the driver, CUPTI and the
	systems, and the names of the hosts. Values that look like secrets are left out.

*--wait*=_TIME_
	How long the job may wait in the queue, such as *10m*. The default is *2m*. After that it is cancelled.

*--* _srun-options_
	What a job needs on this cluster, such as *-p gpu -A physics*, or *--container-image*=_IMAGE_ to try a
	container. They replace the defaults for nodes, tasks, GPUs and the time limit of 10 minutes. Give
	*--gres=none* if Slurm does not manage the GPUs.

# EXIT STATUS

The status is 0 on success, 1 on failure and 2 for wrong usage. *diff --fail-above* exits with 3 if B is too
slow. *doctor* exits with 1 if there is something to fix, and *doctor --job* with 3 if there is not, but its
job did not start in time. *run* exits with the status of its command.

# SEE ALSO

*gpu-profile-options*(7), *gpu-profile-admin*(8)
