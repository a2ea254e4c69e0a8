# CONVOY_COMPONENT: finds out whether Open MPI's internal headers are there, and of a series that
# the coll component is written for.
AC_DEFUN([CONVOY_COMPONENT], [
AC_ARG_VAR([COMPONENT_CPPFLAGS], [where Open MPI's internal headers are, if not beside mpi.h])
convoy_component=0
convoy_component_summary="no (needs Open MPI 4.1 or 5.0, configured --with-devel-headers)"
AS_IF([test -n "$OPENMPI_LIBS"], [
  for convoy_word in $OPENMPI_CPPFLAGS; do
    AS_IF([test -f "$convoy_word/openmpi/ompi_config.h"],
      [COMPONENT_CPPFLAGS="$COMPONENT_CPPFLAGS -isystem $convoy_word/openmpi"])
  done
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
#endif
    ]])], [convoy_component=1 convoy_component_summary=yes])
  AC_MSG_RESULT([$convoy_component_summary])
  AC_LANG_POP([C])
  CPPFLAGS=$convoy_saved_cppflags
])
AC_DEFINE_UNQUOTED([CONVOY_HAVE_COMPONENT], [$convoy_component], [1 if the coll component is built.])
AM_CONDITIONAL([HAVE_COMPONENT], [test $convoy_component = 1])
])
