AC_PREREQ([2.69])
AC_INIT([Convoy], [0.1.0], [], [convoy])
AC_CONFIG_SRCDIR([src/shim/exports.cc])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

# Lines for backtraces. Full debug information would double the time, and take hundreds of MB.
: ${CXXFLAGS="-g1 -O2"}
AC_PROG_CC
AC_PROG_CXX
AC_LANG([C++])
CONVOY_CXX17
AM_PROG_AR
LT_INIT([disable-static pic-only])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])
AC_ARG_ENABLE([unity], [AS_HELP_STRING([--disable-unity],
              [compile each source by itself, which is slower but suits a rebuild after an edit])])
AM_CONDITIONAL([UNITY], [test "$enable_unity" != no])
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])

PKG_PROG_PKG_CONFIG
CONVOY_MPI
CONVOY_COMPONENT
CONVOY_CUDA
CONVOY_ROCM
CONVOY_LEVEL_ZERO

PKG_CHECK_MODULES([HWLOC], [hwloc >= 2.1],
                  [convoy_have_hwloc=1 convoy_hwloc_summary=`$PKG_CONFIG --modversion hwloc`],
                  [convoy_have_hwloc=0 convoy_hwloc_summary="no (package libhwloc-dev)"])
AC_DEFINE_UNQUOTED([CONVOY_HAVE_HWLOC], [$convoy_have_hwloc], [Whether hwloc is linked in.])
# Only its headers: the library is loaded when it is needed.
PKG_CHECK_MODULES([UCX], [ucx >= 1.13],
                  [convoy_have_ucx=1 convoy_ucx_summary=`$PKG_CONFIG --modversion ucx`],
                  [convoy_have_ucx=0 convoy_ucx_summary="no (package libucx-dev, 1.13 or later)"])
AC_DEFINE_UNQUOTED([CONVOY_HAVE_UCX], [$convoy_have_ucx], [Whether the UCX transport is built.])
AM_CONDITIONAL([HAVE_UCX], [test $convoy_have_ucx = 1])
PKG_CHECK_MODULES([GTEST], [gmock gtest],
                  [convoy_gtest_summary=yes],
                  [convoy_gtest_summary="no (packages libgtest-dev and libgmock-dev)"])
AM_CONDITIONAL([HAVE_GTEST], [test "$convoy_gtest_summary" = yes])

AC_SUBST([CONVOY_HAVE_CUDA], [$convoy_cuda])
AC_SUBST([CONVOY_HAVE_ROCM], [$convoy_rocm])
AC_CONFIG_FILES([Makefile packaging/convoy.pc packaging/convoy-aware.pc include/convoy-aware/mpi-ext.h])
AC_OUTPUT

cat <<EOF

Convoy $PACKAGE_VERSION
  prefix          $prefix
  compiler        $CXX $CXXFLAGS
  MPI             $convoy_mpi_summary
  coll component  $convoy_component_summary
  hwloc           $convoy_hwloc_summary
  UCX             $convoy_ucx_summary
  CUDA back end   $convoy_cuda_summary
  portable PTX    $convoy_ptx_summary
  ROCm back end   $convoy_rocm_summary
  SPIR-V kernels  $convoy_spirv_summary
  SYCL plug-in    $convoy_sycl_summary
  tests           $convoy_gtest_summary
EOF
