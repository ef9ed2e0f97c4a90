gpu-profile(1)

# NAME

gpu-profile - record, steer and read GPU profiles

# SYNOPSIS

*gpu-profile run* [_options_] *--* _command_

*gpu-profile start*|*stop*|*status* _JOB_[._STEP_]

*gpu-profile report* [_options_] _DIR_...

*gpu-profile diff* [_options_] _DIR_A_ _DIR_B_

*gpu-profile export* _DIR_ *--format*=_FORMAT_ *-o* _PATH_ [_options_]

*gpu-profile import* _PATH_... *-o* _DIR_

*gpu-profile placement --tasks* _N_ [_options_]

*gpu-profile doctor*

# DESCRIPTION

*srun --gpu-profile* records a job and reports on it; see *gpu-profile-options*(7). A profile is a
folder:

```
summary.txt  summary.json  report.html
ranks/rank-00000.txt  ranks/rank-00000.json  ...
windows/001/ ...
recordings/
```

The reports at the top are those of the latest window. They can always be built again from
_recordings/_, also while the job runs or after it was killed.

Numbers are decimal, also with leading zeros. A path may start with _~_ or _~USER_. An *-o* such as _._,
_~_ or _results/_ names a folder to write into, as for *--gpu-profile-output*. The result there is called
_gpu-profile-merged_, _gpu-profile-imported_ or _gpu-profile-export_, and the command says so.

*report*, *diff* and *export* take:

*--window* _N_
	The window, from 1. Default: the latest.

*--step* _GLOB_
	The range that is one step.

# COMMANDS

## run

Profiles a command with no plugin: on a workstation, or around srun, mpirun or a launcher that uses
ssh. It takes the options of *gpu-profile-options*(7) without their _gpu-profile-_ prefix; the extras
are *--with*=_EXTRAS_, and *-o* is *--output*. *--bind=single* needs the plugin. With no job,
the folder is named by date and process id.

## start, stop, status

Open a window in a job that has *--gpu-profile-start=manual*, close the open window, or say what the
profile is doing. They work from a login node, for the job's owner only, through a one-task
overlapping step. _JOB_ may be an array's task, such as _123_4_, or _local_ for *gpu-profile run* on
this host.

## report

Builds the reports of a profile from its recordings, and prints the summary.

*--ranks* _LIST_
	Print the reports of these ranks instead, such as _0,8-15_.

*--range* _GLOB_
	Print each call of the ranges of this name instead.

*--json*
	Print JSON: the summary, one document for each rank, or the calls.

*-o*, *--output* _DIR_
	Copy the recordings of all the folders into this new one, and report there. This merges a profile
	that was written to each node's own disk, and reports on one that you cannot write to.

## diff

Shows what became faster or slower from A to B: the step, its parts, and ranges, collectives, kernels
and findings.

*--fail-above* _PERCENT_
	Exit 3 if the median step is more than this slower, such as _5%_.

*--json*
	Print JSON.

## export

Writes the events in a format that other tools open. See _export.md_ in the documentation.

*--format* _FORMAT_
	_perfetto_, _kineto_, _sqlite_ or _csv_.

*-o*, *--output* _PATH_
	The new file; a new folder for _kineto_; or _-_ for _csv_ on stdout.

*--ranks* _LIST_, *--from* _TIME_, *--to* _TIME_
	Only these ranks, and only this stretch after the launch.

## import

Turns traces of PyTorch's profiler, or folders of them, into a profile like any other, in the new
folder that *-o* or *--output* names. See _import.md_ in the documentation.

## placement

Shows the GPUs, CPUs and NUMA nodes that the tasks of one node would get.

*--tasks* _N_
	The number of tasks on the node.

*--topology* _XML_
	Another machine, from *lstopo* _FILE.xml_ of hwloc 2 or 3. Default: this one.

*--cpus* _LIST_, *--gpus* _LIST_
	The step's part of the node. GPUs count from 0 in PCI order. Default: all.

*--cpus-per-task* _N_
	As for *srun*.

*--bind* _MODE_
	_near_ (the default) or _single_.

*--json*
	Print JSON.

## doctor

Checks this host and its cluster, and says what to fix. Run it on a login node, and under srun for a
compute node. It names each setting in _plugstack.conf_ that the plugin ignores. Under salloc or in a
batch script it also profiles an empty step on all the job's nodes, and shows what srun says if that fails.

# EXIT STATUS

0 when done, 1 on failure, 2 for wrong usage, and 3 from *diff --fail-above*. *run* returns its
command's.

# SEE ALSO

*gpu-profile-options*(7), *gpu-profile-admin*(8)
