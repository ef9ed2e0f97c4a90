gpu-profile-admin(8)

# NAME

gpu-profile-admin - set up GPU profiling on a Slurm cluster

# INSTALLATION

Build gpu-profile against the cluster's own Slurm, from source or as a package; _building.md_ in the
documentation says how, and what to install first on each system. Install it at the same path on the compute
nodes and on every host where srun, sbatch or salloc run. Those hosts need Open MPI and hwloc 2. The prefix
may be any path without a space. No daemon has to be restarted.

A package enables the plugin with a file in _/etc/slurm/plugstack.conf.d_. After a build from source, put this
line at the top of _plugstack.conf_, where it comes before that of pyxis:

	optional @pkglibdir@/spank_gpu_profile.so

The installed file _share/slurm-gpu-profile/gpu-profile.conf_ contains the line, so you can instead copy
that file into a _plugstack.conf.d_ that _plugstack.conf_ includes. Remove the line before *make uninstall*, or
every srun will report the missing file.

Then run *gpu-profile doctor --job* as an ordinary user, in a folder that the nodes share. It profiles a short
job on two nodes, and says what works and what to fix.

# WHAT IS SUPPORTED

_Tested_ means that tests run with the real thing. _Emulated_ means that they run with a stand-in, which the
table names. _Untested_ means that the code is written for it, but has not run with it.

All tests use a private cluster whose nodes share one machine. Those with a real GPU use Debian 12's Slurm and
Open MPI, and the others use a simulated GPU.

[[ *what*
:[ *state*
:< *how*
|  Slurm 22.05, Open MPI 4.1
:  tested
:  All tests, on Debian 12.
|  Slurm 24.11, Open MPI 5.0
:  tested
:  The unit, cluster and admin tests, on Debian 13.
|  Slurm 26.05, Open MPI 6.0
:  tested
:  The same, on Debian unstable. That Open MPI is a release candidate. That Slurm has no PMIx, so the tests of programs under *--mpi=pmix* are skipped.
|  Slurm releases between those
:  untested
:  The plugin allows for the changes to SPANK among them.
|  RHEL 8 and 9, Ubuntu 22.04
:  emulated
:  A job runs after a build with the nearest compiler and libraries; see _building.md_.
|  Ubuntu 24.04
:  untested
:  Its versions lie between those that are tested.
|  x86-64
:  tested
:  All tests.
|  aarch64, pages of 64 kB
:  emulated
:  The unit tests and *gpu-profile run*, under qemu. Only unit tests and reports have had those pages, and the plugin is only built.
|  GH200 and GB200's NUMA nodes
:  emulated
:  Placement, on hwloc's descriptions of such nodes.
|  cgroup v1 and v2
:  tested
:  With tasks that are confined to their GPUs. Version 2 runs with Slurm 22.05, without systemd.
|  job_container/tmpfs, namespace/tmpfs
:  tested
:  Steps and batch scripts.
|  auth/slurm, stepmgr
:  tested
:  With Slurm 24.11 and 26.05.
|  srun --async
:  tested
:  With Slurm 26.05. Such a step has no profile of its own, but joins that of its batch script.
|  several clusters, federations
:  emulated
:  With two controllers and _SLURM_WORKING_CLUSTER_, but no slurmdbd.
|  Docker's and libvirt's bridges, several fabrics
:  emulated
:  With bridges at their addresses, and a network that drops all packets.
|  Slingshot
:  untested
:  A test checks only that the agents' step has *--network=no_vni*.
|  pyxis with enroot, Apptainer
:  tested
:  See _containers.md_.
|  H100, H200
:  tested
:  One GPU, which the nodes share.
|  several GPUs a node, MIG
:  emulated
:  With the simulated GPU, and the topologies of real machines.
|  Blackwell
:  emulated
:  The simulated GPU gives its new kinds of record.
|  CUPTI 11.8 to 13.5
:  tested
:  Releases 11.8, 12.6, 12.9, 13.0, 13.3 and 13.5, with driver 580. Counters need 12.6. Release 11.7 is refused, since it records no kernel of an H200.

# UPGRADING

A build of the plugin works with one Slurm release, such as 24.11, including its maintenance updates. For a
new release, run configure and make again. If you use a package, build it again and install it together with
the new Slurm; each package depends on its Slurm release, and carries that release in its version.

Until the plugin is rebuilt, Slurm prints an error and skips it. Jobs still run, but the profiling options
are unknown.

Later versions of gpu-profile can read the recordings of earlier ones.

# CONTAINERS

A container must be able to see the collector, the library that is loaded into the user's program. For
Apptainer, add this line to _apptainer.conf_:

	bind path = @pkglibdir@

For pyxis, copy the installed _50-gpu-profile.fstab_ into _/etc/enroot/mounts.d_, and _50-gpu-profile.sh_ into
_/etc/enroot/hooks.d_. _containers.md_ in the documentation says what each is for.

# SETTINGS

Settings follow the plugin's path on its line in _plugstack.conf_. They apply to the plugin only, and not to
*gpu-profile run*. An invalid setting is ignored; *gpu-profile doctor* reports it, and users who profile a
job get a note about it.

Keys may be in any letter case, and there may be blanks around the _=_. A value that contains blanks must be
quoted. A _#_ starts a comment, even inside quotes.

Slurm itself is stricter about the start of the line: _optional_ must be in lower case, and the path must
not be quoted. If the file has Windows line endings, Slurm does not find a plugin whose path is the last word
on its line. *gpu-profile doctor* reports these mistakes too.

*default.*_OPTION_=_VALUE_
	Sets the default of *--gpu-profile-*_OPTION_, as in _default.bind=none_. _default.with_ sets the extras
	for users who name none. _default.counters_ and _default.counter-period_ apply only to users who ask
	for counters. The labels of _default.label_ are added to the user's. A default never turns profiling on
	or off. The command of _default.on-alert_ runs as each job's user, and all users can read it in
	_plugstack.conf_. It is ignored if it has blanks and is not quoted as a whole.

*always*=_watch_
	Watches every job step and batch script that has GPUs; see *WATCHING EVERY JOB*. The default is _none_.

*spool*=_DIR_
	Each profile that used a GPU also keeps its metrics and a digest in this folder, for Prometheus and for
	*gpu-profile survey*. It has to be an absolute path that the nodes share, with mode 1777. If it is missing
	or not sticky, jobs run as usual and leave nothing there. See _sites.md_ in the documentation, also for
	removing old files.

*max.size*=_SIZE_
	The highest value of *--gpu-profile-max-size* that users get.

*max.job-size*=_SIZE_
	The most data that one profile may record. Each node gets an equal share. When one node has used up its
	share, the window closes on all nodes.

*allow.counters*=_no_
	Jobs that ask for hardware counters are traced without them, and are told so. Use this where DCGM needs
	the counters. The default is _yes_, in which case the driver still decides whether users may read them.

*finish-timeout*=_DURATION_
	How long building the reports may delay the end of a job step. If the time runs out, the job's log gives
	the command that builds them. The default is _30s_. After a signal, the delay is at most 5 s.

*agent-env.*_NAME_=_VALUE_
	Sets an environment variable for the agents, which take no MPI or library setting from the user. The
	agents use Open MPI over TCP, on the interface through which each node reaches srun's host. To choose
	another, give _agent-env.OMPI_MCA_btl_tcp_if_include=ib0_. A choice in Open MPI's own files holds too,
	unless it is _lo_ alone.

# WHAT IT DOES TO A JOB

Without _always=watch_, a job that uses none of the profiling options is not affected. For a profiled job:

- srun starts a second job step, named _gpu-profile_, which runs one agent on each of the first step's
  nodes. It overlaps with the job's steps, and takes no GPU and no memory from them. It is started with
  *--mpi=pmix*, or through mpirun if Slurm lacks PMIx. It has *--network=no_vni*, so on Slingshot it takes
  none of the job's network resources. Slurm ignores that for the mpirun of Open MPI 5 and later.
- That step uses up a step id, so the sruns of a script are numbered 0, 2, 4 instead of 0, 1, 2. It shows in
  squeue and sacct, and counts towards *MaxStepCount*. If it is killed, it sets the job's
  *DerivedExitCode*.
- *gpu-profile start*, *stop* and *status* each add a short step named _gpu-profile-control_.
- The launch of the tasks waits until the agents are up, for at most 5 s.
- slurmstepd holds back the exit of the last task until the reports are written. That time counts towards
  *srun --wait*. If an agent stalls, the job loses seconds, and the reports are built without the agents; see
  _security.md_.
- When a task fails or the job is cancelled, the first agent runs squeue to learn whether Slurm ended the
  job.
- A process is not profiled if it has less than 1,024 MiB to spare under *ulimit -v*, which *VSizeFactor*
  sets, or under *ulimit -d*.

The agents and all other helpers run as the job's user. As root, the plugin does only three things: it
makes a random token, it maps memory that the tasks share, and it sends each task's exit status to a socket
of the job's user and waits there. That wait is limited by *finish-timeout*, plus one second for a batch
script. No hook reports an error, so none can drain a node. See _security.md_ in the documentation.

# WATCHING EVERY JOB

With _always=watch_, a job step that Slurm has given a GPU, or a share of one, runs as with
*--gpu-profile=watch*. So does what a batch script starts without srun, if the job has GPUs. These are left
alone:

- a job or step with *--gpu-profile=none*, or with any profiling option of its own but *--gpu-profile-hang-after*
  and *--gpu-profile-on-alert*, and the steps inside *gpu-profile run*;
- a step without GPUs. Its srun asks the controller once whether it has any, and starts nothing. In Slurm 22.05
  that includes the steps of an *--exclusive* job that names no GPUs;
- a step or script that has its own *CUDA_INJECTION64_PATH*, or that names ncu, nsys, nvprof or
  compute-sanitizer in its command or in a script among the command's first four words. If ncu is started in
  some other way, and not from the *PATH* that the step began with, it refuses to run; that step needs
  *--gpu-profile=none*.

A watched job keeps its exit code, its output and its CPU and GPU binding. No window opens unless its user runs
*gpu-profile start*. The defaults for _start_, _stop_, _windows_ and _bind_ do not apply, and of _default.with_
only _containers_, _no-stacks_ and _no-framework_ do. Nothing is printed unless there is an alert or a window,
not even when watching fails.

All of *WHAT IT DOES TO A JOB* applies, and so do these:

- Each watched srun uses a second step id, so the sruns of a script are numbered 0, 2, 4. That shows in
  output files that are named with _%s_. A script uses one more if a process of its own opens a GPU.
- The job's environment gets the variables that load the collector, and the wrappers of ssh and ncu.
- While the job runs, its profile is a folder in its working folder, or in the user's home if that cannot be
  written; _default.output_ chooses another place. At the end the folder is removed, unless there was an alert
  or a window, and then the log names it. It also stays if the supervisor and the agents are all killed, or if
  the job moves the folder that it is in.
- A job that lists or archives its working folder sees that folder. Git ignores it. With
  _default.output=~/gpu-profiles/%j.%s_, working folders stay as they are.

These costs were measured with _scripts/bench always_, with a simulated GPU, on a private cluster whose four
nodes share two busy cores. The times are medians of nine runs.

Before a watched step's tasks start
	0.39 s instead of 0.07 s.

After its tasks have ended
	0.21 s instead of 0.02 s. A spool that has stalled can add a second.

A step without GPUs
	It starts in 0.08 s instead of 0.07 s, which is within the spread of the runs, and ends as before.

On each node
	The agent takes 0.3% to 0.4% of a core, and 15 to 18 MB.

Where srun runs
	The supervisor and the agents' srun take under 0.1% of a core, and 18 MB. A batch script's own supervisor
	takes 3 MB more.

_watch.md_ in the documentation says what the watch costs the program itself.

# SEE ALSO

*gpu-profile-options*(7), *gpu-profile*(1), *spank*(8)
