# CONVOY_CUDA: finds nvcc, cuda.h and the architectures to build for, and a clang for portable PTX.
AC_DEFUN([CONVOY_CUDA], [
  AC_ARG_WITH([cuda], [AS_HELP_STRING([--with-cuda@<:@=DIR@:>@],
              [require the CUDA toolkit, in DIR if given @<:@default: use it if found@:>@])],
              [], [with_cuda=check])
  AC_ARG_VAR([CUDA_ARCHS], [GPU architectures to build machine code for, such as "80 90"
                            @<:@those of 70 75 80 90 100 120 that nvcc knows@:>@])
  AC_ARG_VAR([PTX_CXX], [a clang++ to build PTX for old drivers with, or "no"])

  NVCC=
  AS_CASE([$with_cuda],
    [no], [],
    [yes | check], [AC_PATH_PROG([NVCC], [nvcc], [],
                    [${CUDA_HOME:+$CUDA_HOME/bin$PATH_SEPARATOR}$PATH$PATH_SEPARATOR/usr/local/cuda/bin])],
    [AC_PATH_PROG([NVCC], [nvcc], [], [$with_cuda/bin])])

  convoy_cuda=0
  convoy_cuda_summary="no (nvcc not found; name the toolkit with --with-cuda=DIR)"
  AS_IF([test "$with_cuda" = no], [convoy_cuda_summary="no (--without-cuda)"])
  AS_IF([test -n "$NVCC"], [
    convoy_include=`readlink -f "$NVCC" | sed 's,/bin/nvcc$,/include,'`
    AS_IF([test -f "$convoy_include/cuda.h" && test "$convoy_include" != /usr/include],
          [CUDA_CPPFLAGS="-isystem $convoy_include"])
    convoy_saved_cppflags=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS $CUDA_CPPFLAGS"
    AC_CHECK_DECL([cuIpcOpenMemHandle_v2], [convoy_cuda=1],
                  [convoy_cuda_summary="no ($NVCC comes without a cuda.h of 11.1 or later)"],
                  [[#include <cuda.h>]])
    CPPFLAGS=$convoy_saved_cppflags
  ])

  AS_IF([test $convoy_cuda = 1], [
    AS_IF([test -z "$CUDA_ARCHS"],
          [CUDA_ARCHS=`"$NVCC" --list-gpu-arch | sed -n -E 's/^compute_(70|75|80|90|100|120)$/\1/p' | sort -n | xargs`])
    # Compression is off because older drivers cannot undo the newer kind. Fusing a multiply and an
    # add would make complex products differ from the host's.
    NVCC_FLAGS="-std=c++17 -fatbin -Xfatbin -compress=false --fmad=false"
    for convoy_arch in $CUDA_ARCHS; do
      NVCC_FLAGS="$NVCC_FLAGS -gencode arch=compute_${CUDA_ARCHS%% *},code=sm_$convoy_arch"
    done
    NVCC_FLAGS="$NVCC_FLAGS -gencode arch=compute_${CUDA_ARCHS%% *},code=compute_${CUDA_ARCHS%% *}"
    AC_MSG_CHECKING([whether nvcc builds for $CUDA_ARCHS])
    echo '__global__ void kernel() {}' >conftest.cu
    AS_IF(["$NVCC" $NVCC_FLAGS conftest.cu -o conftest.fatbin >&AS_MESSAGE_LOG_FD 2>&1],
          [AC_MSG_RESULT([yes])
           convoy_cuda_summary="$NVCC, for architectures $CUDA_ARCHS"],
          [AC_MSG_RESULT([no])
           convoy_cuda=0
           convoy_cuda_summary="no ($NVCC fails; see config.log)"])
  ])
  AS_IF([test $convoy_cuda = 0 && test "$with_cuda" != check && test "$with_cuda" != no],
        [AC_MSG_ERROR([--with-cuda was given, but the CUDA back end: $convoy_cuda_summary])])

  convoy_ptx=0
  convoy_ptx_summary="no (needs CUDA and clang++)"
  PTX_FLAGS="-std=c++17 -O3 -x cuda --cuda-device-only -nocudainc -nocudalib --cuda-path=/nonexistent"
  PTX_FLAGS="$PTX_FLAGS --cuda-gpu-arch=sm_60 --cuda-feature=+ptx70 -ffp-contract=off -S"
  # A call would pass its arguments through local memory.
  PTX_FLAGS="$PTX_FLAGS -mllvm -inline-threshold=100000"
  AS_IF([test $convoy_cuda = 1 && test "$PTX_CXX" != no], [
    AC_MSG_CHECKING([for a clang++ that builds PTX])
    echo '__attribute__((global)) void kernel() {}' >conftest.cu
    for PTX_CXX in ${PTX_CXX:-clang++ clang++-20 clang++-19 clang++-18 clang++-17 clang++-16 clang++-15}; do
      AS_IF([$PTX_CXX $PTX_FLAGS conftest.cu -o conftest.ptx >&AS_MESSAGE_LOG_FD 2>&1],
            [convoy_ptx=1 convoy_ptx_summary="$PTX_CXX, for CUDA 11.0 and sm_60"; break])
    done
    AC_MSG_RESULT([$convoy_ptx_summary])
  ])
  rm -f conftest.cu conftest.fatbin conftest.ptx

# Both are optional: the first only checks Convoy's own declarations.
convoy_saved_cppflags=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $CUDA_CPPFLAGS"
AC_CHECK_HEADERS([nccl.h nvtx3/nvToolsExt.h], [], [], [ ])
CPPFLAGS=$convoy_saved_cppflags

  AC_SUBST([CUDA_CPPFLAGS])
  AC_SUBST([NVCC_FLAGS])
  AC_SUBST([PTX_FLAGS])
  AC_DEFINE_UNQUOTED([CONVOY_HAVE_CUDA], [$convoy_cuda], [1 if the CUDA back end is built.])
  AC_DEFINE_UNQUOTED([CONVOY_CUDA_ARCHS], ["$CUDA_ARCHS"], [The NVIDIA GPUs that have machine code.])
  AC_DEFINE_UNQUOTED([CONVOY_HAVE_PORTABLE_PTX], [$convoy_ptx], [1 if clang's PTX is embedded.])
  AM_CONDITIONAL([HAVE_CUDA], [test $convoy_cuda = 1])
  AM_CONDITIONAL([HAVE_PORTABLE_PTX], [test $convoy_ptx = 1])
])
