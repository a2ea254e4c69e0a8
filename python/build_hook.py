"""Runs the autotools build for the wheel, and puts what that installs into convoy_mpi/prefix.

As for the scripts, CONVOY_CONFIGURE holds arguments for configure, and CONVOY_BUILD names a folder
that has been configured already.
"""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.builders.sdist import SdistBuilder

TOOLS = ("autoreconf", "automake", "libtoolize", "make", "pkg-config")
NVCC_PACKAGES = ("nvidia-cuda-nvcc", "nvidia-nvvm", "nvidia-cuda-crt", "nvidia-cuda-runtime")
CONTENTS = ("bin/*", "include/**/*.h", "lib/libconvoy*.so", "lib/libconvoy.so.0")


def run(*command: str | Path, folder: Path | None = None) -> None:
    subprocess.run(command, cwd=folder, check=True)


def from_pypi(folder: Path, *packages: str) -> Path:
    run(sys.executable, "-m", "pip", "install", "--quiet", "--prefix", folder, *packages)
    return folder


def mpi_compiler(family: str, scratch: Path) -> str:
    """One wheel serves both families, whose packages cannot share an environment."""
    return shutil.which(f"mpicc.{family}") or str(from_pypi(scratch / family, family) / "bin/mpicc")


def configure_arguments(scratch: Path) -> list[str]:
    given = shlex.split(os.environ.get("CONVOY_CONFIGURE", ""))
    names = {word.split("=")[0] for word in given}
    found = []
    if "MPICC" not in names:
        found.append("MPICC=" + " ".join(mpi_compiler(x, scratch) for x in ("openmpi", "mpich")))
    if not names & {"--with-cuda", "--without-cuda"}:
        places = [f"{os.environ.get('CUDA_HOME', '/usr/local/cuda')}/bin", *os.get_exec_path()]
        if shutil.which("nvcc", path=os.pathsep.join(places)):
            found.append("--with-cuda")
        else:
            toolkit = from_pypi(scratch / "cuda", *(f"{x}==13.0.*" for x in NVCC_PACKAGES))
            found.append(f"--with-cuda={next(toolkit.rglob('bin/nvcc')).parents[1]}")
    return found + given


class AutotoolsHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            sys.exit("convoy-mpi cannot be installed as editable. Leave out -e.")
        self.scratch = tempfile.TemporaryDirectory()
        scratch = Path(self.scratch.name)
        build = os.environ.get("CONVOY_BUILD") or self.configure_a_copy(scratch)
        # Each compiler takes up to 1 GiB.
        jobs = min(len(os.sched_getaffinity(0)), 8)
        run("make", "-C", build, f"-j{jobs}", "install-strip", f"DESTDIR={scratch / 'root'}")

        prefix = next(scratch.glob("root/**/bin/convoy-run")).parents[1]
        for file in (x for pattern in CONTENTS for x in prefix.glob(pattern)):
            # A wheel has no symbolic links.
            if file.is_symlink():
                contents = file.read_bytes()
                file.unlink()
                file.write_bytes(contents)
            build_data["force_include"][str(file)] = f"convoy_mpi/prefix/{file.relative_to(prefix)}"
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")

    def configure_a_copy(self, scratch: Path) -> Path:
        """The checkout may hold a build of its own, which must stay as it is."""
        if missing := [tool for tool in TOOLS if not shutil.which(tool)]:
            sys.exit(f"Building convoy-mpi needs {', '.join(missing)}. Please install that first.")
        copy = scratch / "source"
        for file in SdistBuilder(self.root).recurse_included_files():
            (copy / file.relative_path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file.path, copy / file.relative_path)
        run("./autogen.sh", folder=copy)
        run("./configure", "--libdir=${prefix}/lib", *configure_arguments(scratch), folder=copy)
        return copy

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
