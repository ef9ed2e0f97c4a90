# rpmbuild -tb slurm-gpu-profile-VERSION.tar.gz [--define 'NAME VALUE']..., with these names:
#   cuda          the prefix of CUDA 12.9 or later; the names of NVIDIA's packages change with each version
#   openmpi       the prefix of the site's own Open MPI, to use in the place of the distribution's
#   headers       a folder for configure's --with-headers; RHEL 8 needs it
#   toolset       RHEL 8's compiler
#   slurm_suffix  of Slurm's packages, such as OpenHPC's -ohpc
%{!?cuda:%global cuda /usr/local/cuda}
%{!?toolset:%global toolset gcc-toolset-13}

# Slurm loads a plugin only if it was built for the same release, such as 22.05.
%global slurm_release %(number=$(awk '$2 == "SLURM_VERSION_NUMBER" { print $3 }' %{_includedir}/slurm/slurm_version.h); printf '%%d.%%02d' $((number >> 16)) $((number >> 8 & 255)))

# The collector has symbol versions in assembly, which link-time optimisation would lose.
%global _lto_cflags %{nil}
# Nothing links against the plugin or the collector.
%global __provides_exclude_from ^%{_libdir}/%{name}/
# No package provides Open MPI's library under its plain name. The agent finds it by a run path.
%global __requires_exclude ^libmpi[.]so
%global __brp_check_rpaths %{nil}

Name:           slurm-gpu-profile
Version:        0.1.0
Release:        1.slurm%{slurm_release}%{?dist}
Summary:        GPU profiler for Slurm jobs
License:        Apache-2.0
Source0:        %{name}-%{version}.tar.gz

%if 0%{?rhel} == 8
BuildRequires:  %{toolset}-annobin-plugin-gcc
BuildRequires:  %{toolset}-gcc-c++
%else
BuildRequires:  check-devel >= 0.15
BuildRequires:  cli11-devel >= 2.1
BuildRequires:  fmt-devel >= 8.1
BuildRequires:  gcc-c++ >= 11
BuildRequires:  json-devel >= 3.10
BuildRequires:  libstdc++-static
%endif
%if 0%{?fedora}
BuildRequires:  libzstd-static
BuildRequires:  otf2-devel >= 3.0
BuildRequires:  protozero-devel >= 1.7
%endif
BuildRequires:  cereal-devel >= 1.3
BuildRequires:  elfutils-devel
BuildRequires:  hwloc-devel >= 2.0
BuildRequires:  libzstd-devel >= 1.4
BuildRequires:  make
BuildRequires:  simdjson-devel
BuildRequires:  slurm-devel%{?slurm_suffix}
BuildRequires:  sqlite-devel >= 3.26
BuildRequires:  xxhash-devel >= 0.8
BuildRequires:  zlib-devel
Requires:       (slurm%{?slurm_suffix} >= %{slurm_release} with slurm%{?slurm_suffix} < %{slurm_release}.999)
%if %{undefined openmpi}
BuildRequires:  openmpi-devel >= 4
Requires:       openmpi >= 4
%endif

%description
Adds the option --gpu-profile to srun, sbatch and salloc. Each task is bound
near its GPU, CUPTI and NVTX record every rank on one clock, and the job's log
says which rank and which range cost the time. The command gpu-profile reads,
compares and exports the profiles.

%prep
%setup -q

%build
%if 0%{?rhel} == 8
source /opt/rh/%{toolset}/enable
%endif
%global _configure ../configure
mkdir build
cd build
%configure --with-slurm=%{_prefix} --with-cuda=%{cuda} --docdir=%{_docdir}/%{name} \
  %{?openmpi:--with-mpi=%{openmpi}} %{?headers:--with-headers=%{headers}}
%make_build

%install
%make_install -C build
# Slurm reads these files in the order of their names, and ours has to come before pyxis.conf.
install -D -m 644 -t %{buildroot}%{_sysconfdir}/slurm/plugstack.conf.d build/gpu-profile.conf

%check
# RHEL 8's Check is too old for the tests.
%if 0%{?rhel} != 8
%make_build -C build check
%endif

%files
%license LICENSE
%doc %{_docdir}/%{name}/
%dir %{_sysconfdir}/slurm/plugstack.conf.d
%config(noreplace) %{_sysconfdir}/slurm/plugstack.conf.d/gpu-profile.conf
%{_bindir}/gpu-profile
%{_libdir}/%{name}/
%{_datadir}/%{name}/
%{_datadir}/bash-completion/completions/gpu-profile*
%{_datadir}/zsh/site-functions/_gpu-profile
%{_mandir}/man[178]/gpu-profile*

%changelog
* Fri Dec 25 2026 slurm-gpu-profile <slurm-gpu-profile@project.invalid> - 0.1.0-1
- Initial release.
