gpu-profile-admin(8)

# NAME

gpu-profile-admin - set up GPU profiling on a Slurm cluster

# INSTALLATION

Build it against the cluster's own Slurm, and install it at the same path on the compute nodes and
wherever srun, sbatch or salloc run. It needs Open MPI and hwloc 2 there, and when it is built, the
headers of CUDA 12.9 or later. No daemon needs a restart. Afterwards, *salloc -N2 gpu-profile doctor*
checks the result.

## From source

```
autoreconf --install
mkdir build-site && cd build-site
../configure --prefix=PREFIX --with-slurm=PREFIX --with-cuda=PREFIX
make -j8 && make install
```

Any prefix without a space will do, and *DESTDIR* is honoured. configure finds Open MPI through
*PKG_CONFIG_PATH*; its complaint that it cannot remove _core_ is harmless. Then add this line to
_plugstack.conf_, or copy _share/slurm-gpu-profile/gpu-profile.conf_, which holds it, into a
_plugstack.conf.d_ that is included from there:

	optional @pkglibdir@/spank_gpu_profile.so

Take the line out before *make uninstall*, or every srun reports the missing file.

## Debian

```
sudo apt build-dep ./
CUDA_HOME=PREFIX dpkg-buildpackage --no-sign --build=binary
sudo apt install ../slurm-gpu-profile_*.deb
```

The package is for Debian's Slurm packages. It enables the plugin at once; the line is in
_/etc/slurm/gpu-profile.conf_.

## RPM

```
make dist
rpmbuild -tb --define 'cuda PREFIX' slurm-gpu-profile-*.tar.gz
```

For an Open MPI of the site's own, add *--define 'openmpi PREFIX'*. The line is in
_/etc/slurm/plugstack.conf.d/gpu-profile.conf_, so _plugstack.conf_ needs:

	include /etc/slurm/plugstack.conf.d/\*.conf

The spec has been built, installed and used for a job only with Debian 12's rpm, and with *--nodeps*. It
has not run on Fedora or RHEL, so the names of the packages that it requires are unchecked.

# UPGRADING

A plugin fits one Slurm release, such as 24.11, with all its maintenance updates. For a new release, run
configure and make again, or build the package again and install it together with the new Slurm: each
package depends on its release, and has it in its version. Until then Slurm prints an error and skips
the plugin, so jobs run but the options are unknown. Recordings stay readable by later versions.

These have run on a private cluster with a simulated GPU:

Slurm 22.05, Open MPI 4.1 (Debian 12)
	All tests. Only this one has also run on real GPUs.

Slurm 24.11, Open MPI 5.0 (Debian 13)
	The tests of options, job shapes, launchers and placement, and a job under _contain_spank_.

Slurm 26.05 without PMIx, a release candidate of Open MPI 6
	Plain, batch, array and requeued jobs. The agents needed _agent-env.OMPI_MCA_btl_tcp_if_include_.
	Heterogeneous steps were incomplete, and a signal to all steps ended the agents.

The releases between have not run. Their changes to SPANK were only read: hooks may run in a cloned
process, and any result but 0 is an error.

# CONTAINERS

A container has to see the collector. For Apptainer, add to _apptainer.conf_:

	bind path = @pkglibdir@

For pyxis, copy the installed _50-gpu-profile.fstab_ into _/etc/enroot/mounts.d_, and put our line
before pyxis's in _plugstack.conf_. That set-up is untested.

# SETTINGS

These may follow on the plugin's line. One that is not valid is ignored, and named by *gpu-profile doctor*
and to users who profile. Keys may be in any letter case, and there may be blanks around the _=_. A value
may stand in quotes, and then have blanks. A _#_ starts a comment, also inside quotes.

Slurm itself needs _optional_ in lower case and the plugin's path without quotes. With Windows line ends
it does not find a plugin whose path ends the line. *gpu-profile doctor* names these mistakes too.

*default.*_OPTION_=_VALUE_
	The default of *--gpu-profile-*_OPTION_, as in _default.bind=none_; _default.with_ gives
	extras to those who name none. It never turns profiling on.

*max.size*=_SIZE_
	The highest *--gpu-profile-max-size*.

*max.job-size*=_SIZE_
	The most that one profile records. Each node may use an equal share; when one has, the window
	closes for all.

*allow.counters*=_no_
	Jobs are traced without counters, and are told so. Use it where DCGM needs them. Default: _yes_, which
	still leaves it to the driver whether users may read them.

*finish-timeout*=_DURATION_
	How long the reports may hold up the end of a step. Past it, the job's log gives the command that
	builds them. Default: _30s_, and at most 5 s after a signal.

*agent-env.*_NAME_=_VALUE_
	A variable for the agents, which take no MPI or library setting from the user. They use Open MPI
	over TCP. Where nodes have interfaces that do not reach each other, name the one that does, as in
	_agent-env.OMPI_MCA_btl_tcp_if_include=eth0_.

# WHAT IT DOES TO A JOB

Without one of the options, nothing. With one:

- srun starts a second step, named _gpu-profile_, with one agent on each of the step's nodes. It
  overlaps the job's steps, and takes no GPU and no memory from them. It is started with *--mpi=pmix*,
  or through mpirun where Slurm lacks PMIx. Heterogeneous steps need PMIx.
- That step uses up a step id, so a script's sruns are numbered 0, 2, 4 rather than 0, 1, 2. It shows in
  squeue and sacct, counts towards *MaxStepCount*, and, if it is killed, sets the job's
  *DerivedExitCode*. *gpu-profile start*, *stop* and *status* add short steps named
  _gpu-profile-control_.
- The tasks are launched when the agents are up, or after 5 s.
- The last task to end is held in slurmstepd until the reports are written. That time counts
  towards *srun --wait*.
- When a task fails or the job is cancelled, the first agent runs squeue, to learn whether Slurm ended the job.
- A process with less than 1,024 MiB to spare under *ulimit -v*, which *VSizeFactor* sets, is not profiled.

All of it runs as the job's user. As root the plugin only makes a random token, maps memory that
the tasks share, sends each task's exit status to a socket of that user, and waits there for at most
*finish-timeout*.
No hook reports an error, so none can drain a node.

# SEE ALSO

*gpu-profile-options*(7), *gpu-profile*(1), *spank*(8)
