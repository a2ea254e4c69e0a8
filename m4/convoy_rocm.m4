# CONVOY_ROCM: finds a clang that builds AMD code objects, and the GPUs to build them for. Neither
# ROCm's headers nor its libraries are needed.
AC_DEFUN([CONVOY_ROCM], [
AC_ARG_WITH([rocm], [AS_HELP_STRING([--with-rocm@<:@=DIR@:>@],
  [require the ROCm back end, with the clang of the ROCm in DIR if given
   @<:@default: build it if a clang can@:>@])], [], [with_rocm=check])
AC_ARG_VAR([HIP_ARCHS], [AMD GPUs to build code objects for
  @<:@those of gfx90a gfx942 gfx950 that the compiler knows@:>@])
AC_ARG_VAR([HIP_CXX], [a clang++ to build them with])

convoy_rocm=0
convoy_rocm_summary="no (needs ROCm, or the packages clang-19, clang-tools-19 and lld-19)"
AS_CASE([$with_rocm],
  [no], [convoy_compilers= convoy_rocm_summary="no (--without-rocm)"],
  [yes | check], [convoy_compilers=${HIP_CXX:-${ROCM_PATH:-/opt/rocm}/llvm/bin/clang++ amdclang++ \
    clang++-20 clang++-19 clang++-18 clang++-17 clang++}],
  [convoy_compilers=${HIP_CXX:-$with_rocm/llvm/bin/clang++}])

# Every runtime from ROCm 5 on reads version 4.
HIP_FLAGS="-std=c++17 -O3 -x hip --cuda-device-only -nogpulib -nogpuinc -mcode-object-version=4"
HIP_FLAGS="$HIP_FLAGS -ffp-contract=off -c"
echo '__attribute__((global)) void kernel() {}' >conftest.hip
AC_MSG_CHECKING([for a clang++ that builds AMD code objects])
for HIP_CXX in $convoy_compilers; do
  convoy_archs=
  for convoy_arch in ${HIP_ARCHS:-gfx90a gfx942 gfx950}; do
    AS_IF([$HIP_CXX $HIP_FLAGS --offload-arch=$convoy_arch conftest.hip -o conftest.hipfb \
             >&AS_MESSAGE_LOG_FD 2>&1], [convoy_archs="${convoy_archs:+$convoy_archs }$convoy_arch"])
  done
  AS_IF([test -n "$convoy_archs"], [convoy_rocm=1; break])
done
rm -f conftest.hip conftest.hipfb
AS_IF([test $convoy_rocm = 1], [convoy_rocm_summary="$HIP_CXX, for $convoy_archs"])
AC_MSG_RESULT([$convoy_rocm_summary])

AS_IF([test $convoy_rocm = 0 && test "$with_rocm" != check && test "$with_rocm" != no],
  [AC_MSG_ERROR([--with-rocm was given, but the ROCm back end: $convoy_rocm_summary])])
for convoy_arch in $HIP_ARCHS; do
  AS_CASE([$with_rocm:" $convoy_archs "], [no:* | *" $convoy_arch "*], [],
    [AC_MSG_ERROR([HIP_ARCHS names $convoy_arch, which no compiler here builds; see config.log])])
done
for convoy_arch in $convoy_archs; do
  AS_CASE([$convoy_arch], [*:*],
    [AC_MSG_ERROR([HIP_ARCHS takes plain names, which suit any xnack or sramecc: not $convoy_arch])])
  HIP_FLAGS="$HIP_FLAGS --offload-arch=$convoy_arch"
done

# The tests hold the back end to the real header, if there is one.
HIP_CPPFLAGS=-D__HIP_PLATFORM_AMD__
for convoy_folder in "$with_rocm" "${ROCM_PATH:-/opt/rocm}"; do
  AS_IF([test -f "$convoy_folder/include/hip/hip_runtime_api.h"],
    [HIP_CPPFLAGS="$HIP_CPPFLAGS -isystem $convoy_folder/include"; break])
done
convoy_hip_header=0
convoy_saved_cppflags=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $HIP_CPPFLAGS"
AS_IF([test $convoy_rocm = 1],
  [AC_CHECK_HEADER([hip/hip_runtime_api.h],
    [AC_CHECK_HEADER([hsa/hsa_ext_amd.h], [convoy_hip_header=1], [], [ ])], [], [ ])])
CPPFLAGS=$convoy_saved_cppflags

AC_SUBST([HIP_FLAGS])
AC_SUBST([HIP_CPPFLAGS])
AC_DEFINE_UNQUOTED([CONVOY_HAVE_ROCM], [$convoy_rocm], [1 if the ROCm back end is built.])
AC_DEFINE_UNQUOTED([CONVOY_HIP_ARCHS], ["$convoy_archs"], [The AMD GPUs that have a code object.])
AC_DEFINE_UNQUOTED([CONVOY_HAVE_HIP_HEADER], [$convoy_hip_header], [1 if HIP can be tested.])
AM_CONDITIONAL([HAVE_ROCM], [test $convoy_rocm = 1])
AM_CONDITIONAL([HAVE_HIP_HEADER], [test $convoy_hip_header = 1])
])
