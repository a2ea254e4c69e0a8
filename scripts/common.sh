# shellcheck shell=bash
# What scripts/demo, scripts/check and scripts/lint share.

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${CONVOY_BUILD:-$top/build}
missing=()

# need PACKAGE COMMAND...: notes a Debian package as missing unless the command succeeds.
need() {
  local package=$1
  shift
  "$@" >/dev/null 2>&1 || missing+=("$package")
}

need_build_tools() {
  need g++ command -v "${CXX:-g++}"
  need make command -v make
  need autoconf command -v autoreconf
  need automake command -v automake
  need libtool command -v libtoolize
  need pkg-config command -v pkg-config
  need libhwloc-dev pkg-config --exists hwloc
  need libucx-dev pkg-config --exists ucx
  if [ -z "${MPICC:-}" ]; then
    need libopenmpi-dev has_mpi_headers
    need openmpi-bin command -v mpirun
  fi
}

need_level_zero() {
  need clang-22 command -v "${SPIRV_CXX:-clang++-22}"
  need libze-dev test -f /usr/include/level_zero/ze_api.h
}

has_mpi_headers() {
  echo '#include <mpi.h>' | "${1:-mpicc}" -E -x c -
}

# Installs what need() has noted. It says so first, and on a terminal it asks. Where it cannot, it lists them and stops.
install_missing() {
  [ ${#missing[@]} -gt 0 ] || return 0
  local as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  if ! command -v apt-get >/dev/null || ! command -v "${as_root[0]:-true}" >/dev/null; then
    echo "Please install these first (the names are Debian's): ${missing[*]}" >&2
    exit 1
  fi
  if [ -t 0 ]; then
    local answer
    read -rp "Install with ${as_root[*]:+sudo }apt-get: ${missing[*]}? [y/N] " answer || true
    [[ ${answer,,} =~ ^y(es)?$ ]] || {
      echo "Nothing was installed. Please install those, and try again." >&2
      exit 1
    }
  fi
  echo "Installing with apt-get: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}" >/dev/null
  missing=()
  # What configure found before is out of date now.
  rm -f "$build/Makefile"
}

# Runs a command, and shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || {
    echo "$output" >&2
    return 1
  }
}

log_to() { "${@:2}" 2>&1 | tee -a "$1"; }

# build_target TARGET...: CONVOY_CONFIGURE holds more arguments for configure.
build_target() {
  [ -x "$top/configure" ] || quietly "$top/autogen.sh"
  mkdir -p "$build"
  if [ ! -f "$build/Makefile" ]; then
    local arguments
    read -ra arguments <<<"${CONVOY_CONFIGURE:-}"
    (cd "$build" && "$top/configure" --quiet "${arguments[@]}")
  fi
  echo "Building in $build (a few minutes the first time)"
  # CI looks for warnings there.
  quietly log_to "$build/make.log" make -C "$build" -j"$(nproc)" "$@"
}

# from_conda_forge FOLDER PACKAGE...: installs them there, unless that has been done.
from_conda_forge() {
  [ ! -f "$1/installed" ] || return 0
  command -v micromamba >/dev/null || {
    echo "Please install micromamba first, for these of conda-forge's packages: ${*:2}" >&2
    exit 1
  }
  echo "Installing ${*:2} into $1"
  quietly micromamba create -y -p "$1" -c conda-forge "${@:2}"
  touch "$1/installed"
}

# Likewise, in a Python environment.
from_pypi() {
  [ ! -f "$1/installed" ] || return 0
  need python3-venv python3 -c 'import ensurepip'
  install_missing
  echo "Installing ${*:2} into $1"
  python3 -m venv --clear "$1"
  quietly "$1/bin/pip" install "${@:2}"
  touch "$1/installed"
}

# Makes a Python environment with mpi4py, and with the tests of its source package in test/.
mpi4py=$build/mpi4py
mpi4py_version() { "$mpi4py/bin/python" -c 'import mpi4py; print(mpi4py.__version__)'; }
install_mpi4py() {
  [ ! -d "$mpi4py/test" ] || return 0
  echo "Installing mpi4py and its tests into $mpi4py"
  # So that it finds CuPy and PyTorch, if the machine has them.
  python3 -m venv --clear --system-site-packages "$mpi4py"
  quietly "$mpi4py/bin/pip" install --ignore-installed --only-binary :all: 'mpi4py==4.1.*'
  quietly "$mpi4py/bin/pip" install numpy
  local version
  version=$(mpi4py_version)
  quietly "$mpi4py/bin/pip" download --no-deps --no-binary mpi4py -d "$mpi4py" "mpi4py==$version"
  tar -xf "$mpi4py/mpi4py-$version.tar.gz" -C "$mpi4py" --strip-components 1 "mpi4py-$version/test"
}

# Makes a Python environment with conda-forge's PyTorch, which has no GPU code and so is small.
torch=$build/pytorch
install_torch() {
  [ ! -f "$torch/installed" ] || return 0
  from_conda_forge "$torch" python=3.12 'pytorch-cpu=2.13' numpy pip
  # PyTorch's own tests need these.
  quietly "$torch/bin/pip" install expecttest hypothesis pytest || {
    rm "$torch/installed"
    return 1
  }
}

# device_tests COMMAND...: the suites that need no setting, for a command that starts 2 ranks.
device_tests() {
  for suite in Collectives MemoryKinds Ops Forms Requests Messages Pulled RandomMessages Neighbours \
    Files OneSided Partitioned ExternalPacking AttachedBuffers RandomWindows Windows PassiveTargets Enqueue \
    Queued Learning; do
    quietly "$@" --gtest_filter="$suite.*-Ops.GiveAllRanks*"
  done
}

# The value of a variable in the Makefile.
variable() {
  sed -n "s/^$1 = //p" "$build/Makefile"
}

built_with_cuda() {
  grep -q 'define CONVOY_HAVE_CUDA 1' "$build/config.h"
}

has_real_gpu() {
  nvidia-smi -L 2>/dev/null | grep -q '^GPU'
}

has_real_amd_gpu() {
  [ -r /dev/kfd ] && grep -qs '^simd_count [1-9]' /sys/class/kfd/kfd/topology/nodes/*/properties
}
