# CONVOY_CXX17: adds to CXX whatever makes it compile C++17, or stops.
AC_DEFUN([CONVOY_CXX17], [
  AC_MSG_CHECKING([whether $CXX compiles C++17])
  CXX="$CXX -std=c++17"
  AC_LINK_IFELSE(
    [AC_LANG_PROGRAM([[
       #include <charconv>
       #include <numeric>
       #include <optional>
     ]], [[
       int v[1] = {0};
       std::exclusive_scan(v, v + 1, v, 0);
       if constexpr (true) return std::optional(v[0]).value();
     ]])],
    [AC_MSG_RESULT([yes])],
    [AC_MSG_RESULT([no])
     AC_MSG_ERROR([Convoy needs a C++17 compiler: g++ 9 or clang++ 9, or later.
Install the package g++ (Debian, Ubuntu) or gcc-c++ (Fedora, RHEL, SUSE), or name one with CXX=...])])
])
