# rpmbuild -tb slurm-gpu-profile-VERSION.tar.gz [--define 'cuda PREFIX']
# CUDA's headers, 12.9 or later, have to be there: the names of NVIDIA's packages change with each version.
%{!?cuda:%global cuda /usr/local/cuda}
# Where the distribution keeps its Open MPI, out of the default paths.
%{!?openmpi:%global openmpi %{_libdir}/openmpi}

# Slurm loads a plugin only if it was built for the same release, such as 22.05.
%global slurm_release %(number=$(awk '$2 == "SLURM_VERSION_NUMBER" { print $3 }' %{_includedir}/slurm/slurm_version.h); printf '%%d.%%02d' $((number >> 16)) $((number >> 8 & 255)))

# The collector has symbol versions in assembly, which link-time optimisation would lose.
%global _lto_cflags %{nil}
# Nothing links against the plugin or the collector.
%global __provides_exclude_from ^%{_libdir}/%{name}/

Name:           slurm-gpu-profile
Version:        0.1.0
Release:        1.slurm%{slurm_release}%{?dist}
Summary:        GPU profiler for Slurm jobs
License:        Apache-2.0
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  cereal-devel
BuildRequires:  cli11-devel
BuildRequires:  gcc-c++ >= 12
BuildRequires:  json-devel
BuildRequires:  libstdc++-static
BuildRequires:  libzstd-static
BuildRequires:  make
BuildRequires:  openmpi-devel
BuildRequires:  pkgconfig(check)
BuildRequires:  pkgconfig(fmt)
BuildRequires:  pkgconfig(hwloc)
BuildRequires:  pkgconfig(libdw)
BuildRequires:  pkgconfig(libelf)
BuildRequires:  pkgconfig(libxxhash)
BuildRequires:  pkgconfig(libzstd)
BuildRequires:  pkgconfig(simdjson)
BuildRequires:  pkgconfig(sqlite3)
BuildRequires:  pkgconfig(zlib)
BuildRequires:  protozero-devel
BuildRequires:  scdoc
BuildRequires:  slurm-devel
Requires:       (slurm >= %{slurm_release} with slurm < %{slurm_release}.999)

%description
Adds the option --gpu-profile to srun, sbatch and salloc. Each task is bound
near its GPU, CUPTI and NVTX record every rank on one clock, and the job's log
says which rank and which range cost the time. The command gpu-profile reads,
compares and exports the profiles.

%prep
%setup -q

%build
export PKG_CONFIG_PATH=%{openmpi}/lib/pkgconfig
%global _configure ../configure
mkdir build
cd build
%configure --with-slurm=%{_prefix} --with-cuda=%{cuda} --docdir=%{_docdir}/%{name}
%make_build

%install
%make_install -C build
install -D -m 644 -t %{buildroot}%{_sysconfdir}/slurm/plugstack.conf.d build/gpu-profile.conf

%check
%make_build -C build check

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
