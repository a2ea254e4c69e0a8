# CONVOY_LEVEL_ZERO: finds a clang that builds SPIR-V, and SYCL for oneCCL's plug-in. The back end
# itself needs neither, and is always built.
AC_DEFUN([CONVOY_LEVEL_ZERO], [
AC_ARG_WITH([spirv], [AS_HELP_STRING([--with-spirv],
  [require kernels for Intel GPUs @<:@default: build them if a clang can@:>@])], [], [with_spirv=check])
AC_ARG_VAR([SPIRV_CXX], [a clang++ to build them with])
AC_ARG_VAR([LLVM_SPIRV], [the llvm-spirv of the same version, if that clang++ is older than 22])

convoy_spirv=0
convoy_spirv_summary="no (needs clang-22, or clang-19 and llvm-spirv-19)"
convoy_compilers=${SPIRV_CXX:-clang++-22 clang++-19 clang++}
AS_IF([test "$with_spirv" = no], [convoy_compilers= convoy_spirv_summary="no (--without-spirv)"])
SPIRV_FLAGS="-std=c++17 -O2 -x hip --offload=spirv64 --cuda-device-only -nogpulib -nogpuinc"
SPIRV_FLAGS="$SPIRV_FLAGS -ffp-contract=off -fno-strict-aliasing -emit-llvm --no-gpu-bundle-output -c"
dnl Intel's compiler crashes on the vectors of booleans that this would make.
SPIRV_FLAGS="$SPIRV_FLAGS -fno-slp-vectorize"
echo '__attribute__((global)) void kernel() {}' >conftest.hip
AC_MSG_CHECKING([for a clang++ that builds SPIR-V])
for SPIRV_CXX in $convoy_compilers; do
  $SPIRV_CXX $SPIRV_FLAGS conftest.hip -o conftest.bc >&AS_MESSAGE_LOG_FD 2>&1 || continue
  convoy_major=`$SPIRV_CXX -dumpversion | cut -d. -f1`
  # Older drivers take no later version.
  AS_IF([test "$convoy_major" -ge 22 && test -z "$LLVM_SPIRV"],
    [SPIRV_TRANSLATOR="$SPIRV_CXX --target=spirv64v1.2 -Wno-override-module -O2 -fno-slp-vectorize -c"],
    [SPIRV_TRANSLATOR="${LLVM_SPIRV:-llvm-spirv-$convoy_major} --spirv-max-version=1.2"])
  AS_IF([$SPIRV_TRANSLATOR conftest.bc -o conftest.spv >&AS_MESSAGE_LOG_FD 2>&1],
    [convoy_spirv=1 convoy_spirv_summary=$SPIRV_CXX; break])
done
rm -f conftest.hip conftest.bc conftest.spv
AC_MSG_RESULT([$convoy_spirv_summary])
AS_IF([test $convoy_spirv = 0 && test "$with_spirv" = yes],
  [AC_MSG_ERROR([--with-spirv was given, but kernels for Intel GPUs: $convoy_spirv_summary])])
AC_SUBST([SPIRV_FLAGS])
AC_SUBST([SPIRV_TRANSLATOR])
AC_DEFINE_UNQUOTED([CONVOY_HAVE_SPIRV], [$convoy_spirv], [1 if there are kernels for Intel GPUs.])
AM_CONDITIONAL([HAVE_SPIRV], [test $convoy_spirv = 1])

AC_ARG_WITH([sycl], [AS_HELP_STRING([--with-sycl=DIR],
  [build the plug-in for oneCCL on Intel GPUs with the SYCL in DIR @<:@default: $CMPLR_ROOT@:>@])],
  [], [with_sycl=check])
AS_CASE([$with_sycl], [yes | check], [convoy_sycl=$CMPLR_ROOT], [convoy_sycl=$with_sycl])
AS_IF([test -f "$convoy_sycl/include/sycl/sycl.hpp" && test -f "$convoy_sycl/lib/libsycl.so"],
  [convoy_sycl_summary=$convoy_sycl],
  [convoy_sycl= convoy_sycl_summary="no (needs --with-sycl=DIR, or oneAPI's setvars.sh)"])
AS_CASE([$with_sycl:$convoy_sycl], [check:* | no:* | *:?*], [],
  [AC_MSG_ERROR([--with-sycl names no folder with include/sycl/sycl.hpp and lib/libsycl.so])])
AC_SUBST([SYCL_ROOT], [$convoy_sycl])
AM_CONDITIONAL([HAVE_SYCL], [test -n "$convoy_sycl"])

# The tests run the emulator under the real loader.
convoy_ze_header=0
AS_IF([test $convoy_spirv = 1],
  [AC_CHECK_HEADER([level_zero/ze_ddi.h], [convoy_ze_header=1], [], [ ])])
AC_DEFINE_UNQUOTED([CONVOY_HAVE_ZE_HEADER], [$convoy_ze_header], [1 if Level Zero can be tested.])
AM_CONDITIONAL([HAVE_ZE_HEADER], [test $convoy_ze_header = 1])
])
