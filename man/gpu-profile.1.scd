gpu-profile(1)

# NAME

gpu-profile - read and plan GPU profiles of Slurm jobs

# SYNOPSIS

*gpu-profile report* [*--ranks* _LIST_] [*--json*] [*-o* _DIR_] _DIR_...

*gpu-profile placement --tasks* _N_ [_options_]

# DESCRIPTION

*srun --gpu-profile* records a job and reports on it; see *gpu-profile-options*(7). A profile is a
folder:

```
summary.txt  summary.json
ranks/rank-00000.txt  ranks/rank-00000.json  ...
recordings/
```

The reports can always be built again from _recordings/_, also while the job runs or after it was
killed.

# COMMANDS

## report

Builds the reports of a profile from its recordings, and prints the summary.

*--ranks* _LIST_
	Print the reports of these ranks instead, such as _0,8-15_.

*--json*
	Print JSON: the summary, or one document for each rank.

*-o*, *--output* _DIR_
	Copy the recordings of all the folders into this new one, and report there. This merges a profile
	that was written to each node's own disk, and reports on one that you cannot write to.

## placement

Shows the GPUs, CPUs and NUMA nodes that the tasks of one node would get.

*--tasks* _N_
	The number of tasks on the node.

*--topology* _XML_
	Another machine, from *lstopo* _FILE.xml_. Default: this one.

*--cpus* _LIST_, *--gpus* _LIST_
	The step's part of the node. GPUs count from 0 in PCI order. Default: all.

*--cpus-per-task* _N_
	As for *srun*.

*--bind* _MODE_
	_near_ (the default) or _single_.

*--json*
	Print JSON.

# EXIT STATUS

0 when done, 1 on failure, 2 for wrong usage.

# SEE ALSO

*gpu-profile-options*(7), *gpu-profile-admin*(8)
