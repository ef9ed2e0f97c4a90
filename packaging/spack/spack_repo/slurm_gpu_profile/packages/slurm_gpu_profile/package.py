import os

from spack.package import *
from spack_repo.builtin.build_systems.autotools import AutotoolsPackage


class SlurmGpuProfile(AutotoolsPackage):
    """A GPU profiler for Slurm jobs. Its plugin fits one release of Slurm, so make the cluster's an external package."""

    # A release's tarball, in the current folder. It holds this file, which therefore cannot hold its checksum.
    url = f"file://{os.getcwd()}/slurm-gpu-profile-0.1.0.tar.gz"
    manual_download = True

    license("Apache-2.0")

    version("0.1.0")

    variant("otf2", default=True, description="Build the export to OTF2")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("cereal@1.3:", type="build")
    depends_on("cli11@2.1:", type="build")
    depends_on("nlohmann-json@3.10:", type="build")
    depends_on("xxhash@0.8:", type="build")
    depends_on("check@0.15:", type="test")

    depends_on("cuda@12.9:")
    depends_on("elfutils@0.175:")
    depends_on("fmt@8.1:")
    depends_on("hwloc@2:")
    depends_on("openmpi@4:5 schedulers=slurm")
    depends_on("otf2@3:", when="+otf2")
    depends_on("simdjson@1: +shared")
    depends_on("slurm@22:")
    depends_on("sqlite@3.26:")
    depends_on("zlib-api")
    depends_on("zstd@1.4:")

    conflicts("%gcc@:10", msg="needs C++20")

    # Spack has no package of it.
    resource(
        name="protozero",
        url="https://github.com/mapbox/protozero/archive/v1.8.1.tar.gz",
        sha256="6c7a896f1dc08435e8cd4f3780ff688cd0bfce6890599b755f6f3cb36398dc25",
        destination="unpacked",
    )

    build_directory = "spack-build"

    def configure_args(self) -> list:
        return [
            f"--with-slurm={self.spec['slurm'].prefix}",
            f"--with-mpi={self.spec['openmpi'].prefix}",
            f"--with-cuda={self.spec['cuda'].prefix}",
            f"--with-headers={join_path(self.stage.source_path, 'unpacked')}",
            *self.with_or_without("otf2"),
        ]
