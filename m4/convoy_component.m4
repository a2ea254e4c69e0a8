# CONVOY_COMPONENT: finds out whether Open MPI's internal headers are there, and of a series that
# the coll component is written for.
AC_DEFUN([CONVOY_COMPONENT], [
AC_ARG_VAR([COMPONENT_CPPFLAGS], [where Open MPI's internal headers are, if not beside mpi.h])
AC_ARG_WITH([openmpi-source], [AS_HELP_STRING([--with-openmpi-source=DIR],
  [require the coll component, and take the headers that Open MPI's installation lacks from its
   unpacked source, of the same release])], [], [with_openmpi_source=no])
convoy_component=0
convoy_component_summary="no (needs Open MPI 4.1 or 5.0 with its devel headers, and perhaps --with-openmpi-source)"
AS_IF([test -n "$OPENMPI_LIBS"], [
  for convoy_word in $OPENMPI_CPPFLAGS; do
    AS_IF([test -f "$convoy_word/openmpi/ompi_config.h"],
      [COMPONENT_CPPFLAGS="$COMPONENT_CPPFLAGS -isystem $convoy_word/openmpi"])
  done
  # Open MPI 5's headers include those of PMIx, libevent and hwloc.
  for convoy_package in pmix libevent hwloc; do
    COMPONENT_CPPFLAGS="$COMPONENT_CPPFLAGS `$PKG_CONFIG --cflags-only-I $convoy_package 2>/dev/null |
                                             sed 's/^-I/-isystem /; s/ -I/ -isystem /g'`"
  done
  convoy_same_release=1
  AS_IF([test "$with_openmpi_source" != no], [
    convoy_source=`cd "$with_openmpi_source" 2>/dev/null && test -d ompi/mca/coll && pwd` ||
      AC_MSG_ERROR([--with-openmpi-source: '$with_openmpi_source' is not Open MPI's source])
    COMPONENT_CPPFLAGS="$COMPONENT_CPPFLAGS -idirafter $convoy_source"
    for convoy_layer in opal ompi; do
      COMPONENT_CPPFLAGS="$COMPONENT_CPPFLAGS -idirafter $convoy_source/$convoy_layer/include"
    done
    for convoy_part in major minor release; do
      convoy_same_release="$convoy_same_release && OMPI_`echo $convoy_part | tr a-z A-Z`_VERSION =="
      convoy_same_release="$convoy_same_release `sed -n "s/^$convoy_part=//p" "$convoy_source/VERSION"`"
    done])
  COMPONENT_CPPFLAGS="$COMPONENT_CPPFLAGS -idirafter $srcdir/src/component/missing"
  convoy_saved_cppflags=$CPPFLAGS
  CPPFLAGS="$CPPFLAGS $COMPONENT_CPPFLAGS $OPENMPI_CPPFLAGS"
  AC_LANG_PUSH([C])
  AC_MSG_CHECKING([for the internal headers of Open MPI])
  AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[
#include <ompi_config.h>
#include <ompi/communicator/communicator.h>
#include <ompi/mca/coll/base/coll_base_util.h>
#include <ompi/mca/hook/base/base.h>
#if OMPI_MAJOR_VERSION * 10 + OMPI_MINOR_VERSION != 41 && OMPI_MAJOR_VERSION * 10 + OMPI_MINOR_VERSION != 50
#error another series
#elif !($convoy_same_release)
#error the source is of another release
#endif
    ]])], [convoy_component=1 convoy_component_summary=yes])
  AC_MSG_RESULT([$convoy_component_summary])
  AC_LANG_POP([C])
  CPPFLAGS=$convoy_saved_cppflags
])
AS_IF([test $convoy_component = 0 && test "$with_openmpi_source" != no],
  [AC_MSG_ERROR([the coll component cannot be built with that source. It must be of the installed
release, whose ompi_config.h is needed too; config.log has the compiler's words.])])
AC_DEFINE_UNQUOTED([CONVOY_HAVE_COMPONENT], [$convoy_component], [1 if the coll component is built.])
AM_CONDITIONAL([HAVE_COMPONENT], [test $convoy_component = 1])
])
