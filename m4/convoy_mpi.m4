# CONVOY_MPI: finds up to one MPI of each family, through their compiler wrappers. Each gets a core.
# The first also builds the examples. The core for the standard ABI needs no MPI.
AC_DEFUN([CONVOY_MPI], [
  AC_ARG_VAR([MPICC], [the MPI compiler wrappers to build for, separated by spaces
                       @<:@mpicc mpicc.openmpi mpicc.mpich@:>@])
  convoy_mpi_summary=
  for convoy_wrapper in ${MPICC:-mpicc mpicc.openmpi mpicc.mpich}; do
    AC_MSG_CHECKING([for an MPI behind $convoy_wrapper])
    convoy_cppflags=
    convoy_libs=
    convoy_family=none
    if convoy_words=`$convoy_wrapper -show 2>/dev/null`; then
      for convoy_word in $convoy_words; do
        AS_CASE([$convoy_word],
          [-I*], [convoy_cppflags="$convoy_cppflags `echo "$convoy_word" | sed "s/^-I/-isystem /"`"],
          [-L* | -l* | -Wl,* | -pthread], [convoy_libs="$convoy_libs $convoy_word"])
      done
      convoy_cppflags="$convoy_cppflags -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX"
      convoy_saved_cppflags=$CPPFLAGS
      convoy_saved_libs=$LIBS
      CPPFLAGS="$CPPFLAGS $convoy_cppflags"
      LIBS="$convoy_libs $LIBS"
      for convoy_macro in OPEN_MPI MPICH_NUMVERSION; do
        AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <mpi.h>]], [[return MPI_Init(0, 0) + $convoy_macro;]])],
                       [convoy_family=$convoy_macro
                        convoy_library=`ldd conftest$EXEEXT | awk '/^.libmpi(ch|_cray.*)?\.so/ { print $[]3; exit }'`])
      done
      CPPFLAGS=$convoy_saved_cppflags
      LIBS=$convoy_saved_libs
    fi

    convoy_launcher=`echo "$convoy_wrapper" | sed 's/mpicc\(@<:@^\/@:>@*\)$/mpirun\1/'`
    AS_CASE([$convoy_family:$OPENMPI_LIBS:$MPICH_LIBS],
      [OPEN_MPI::*], [
        convoy_family="Open MPI"
        OPENMPI_CPPFLAGS=$convoy_cppflags OPENMPI_LIBS=$convoy_libs OPENMPI_RUN=$convoy_launcher
        OPENMPI_LIBRARY=$convoy_library],
      [MPICH_NUMVERSION:*:], [
        convoy_family=MPICH
        MPICH_CPPFLAGS=$convoy_cppflags MPICH_LIBS=$convoy_libs MPICH_RUN=$convoy_launcher
        MPICH_LIBRARY=$convoy_library],
      [none:*], [AC_MSG_RESULT([none]); continue],
      [AC_MSG_RESULT([its family is served already]); continue])
    AC_MSG_RESULT([$convoy_family])
    AS_IF([test -z "$convoy_mpi_summary"],
          [MPI_CPPFLAGS=$convoy_cppflags MPI_LIBS=$convoy_libs MPI_RUN=$convoy_launcher
           MPI_LIBRARY=$convoy_library])
    convoy_mpi_summary="${convoy_mpi_summary:+$convoy_mpi_summary, }$convoy_family ($convoy_wrapper)"
  done
  AS_IF([test -z "$convoy_mpi_summary"],
        [AC_MSG_ERROR([Convoy needs Open MPI or an MPI of MPICH's family, with its headers.
Install the package libopenmpi-dev (Debian, Ubuntu) or openmpi-devel (Fedora, RHEL, SUSE),
or name a compiler wrapper with MPICC=/path/to/mpicc])])

  AC_DEFINE_UNQUOTED([CONVOY_MPIS], ["${OPENMPI_LIBS:+Open MPI, }${MPICH_LIBS:+MPICH, }the standard ABI"],
                     [The families of MPI that have a core.])
  m4_foreach_w([mpi], [MPI OPENMPI MPICH],
               [AC_SUBST(mpi[_CPPFLAGS]) AC_SUBST(mpi[_LIBS]) AC_SUBST(mpi[_RUN])
                AC_DEFINE_UNQUOTED([CONVOY_]mpi[_LIBRARY], ["$]mpi[_LIBRARY"], [The file that was built against.])])
  AC_DEFINE_UNQUOTED([CONVOY_MULTIARCH], ["`$CC -print-multiarch 2>/dev/null`"], [Debian's folder within lib.])
  AM_CONDITIONAL([HAVE_OPENMPI], [test -n "$OPENMPI_LIBS"])
  AM_CONDITIONAL([HAVE_MPICH], [test -n "$MPICH_LIBS"])
])
