gpu-profile-admin(8)

# NAME

gpu-profile-admin - set up GPU profiling on a Slurm cluster

# INSTALLATION

Build against the cluster's Slurm, and again for each new Slurm release:

```
autoreconf --install
./configure --prefix=/usr --with-slurm=PREFIX --with-cuda=PREFIX
make && make install
```

Install at the same path on the compute nodes and wherever srun, sbatch or salloc run. The nodes need
Open MPI 4 and hwloc 2. Then add one line to _plugstack.conf_; no daemon needs a restart:

	optional @pkglibdir@/spank_gpu_profile.so

*gpu-profile doctor* checks the result.

# CONTAINERS

A container has to see the collector. For Apptainer, add to _apptainer.conf_:

	bind path = @pkglibdir@

For pyxis, copy the installed _50-gpu-profile.fstab_ into _/etc/enroot/mounts.d_, and put our line
before pyxis's in _plugstack.conf_. That set-up is untested.

# SETTINGS

These may follow on the plugin's line. One that is not valid is ignored, and named to users who profile.

*default.*_OPTION_=_VALUE_
	The default of *--gpu-profile-*_OPTION_, as in _default.bind=none_. It never turns profiling on.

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
  overlaps the job's steps, takes no GPU and no memory from them, and uses up a step id. It is started
  with *--mpi=pmix*, or through mpirun where Slurm lacks PMIx.
- The tasks are launched when the agents are up, or after 5 s.
- The last task to end is held in slurmstepd until the reports are written. That time counts
  towards *srun --wait*.

All of it runs as the job's user. As root the plugin only makes a random token, and waits at a socket
of that user for at most *finish-timeout*. No hook reports an error, so none can drain a node.

# SEE ALSO

*gpu-profile-options*(7), *gpu-profile*(1), *spank*(8)
