# GP_ANY_COMPILER: no other check can run without one.
AC_DEFUN([GP_ANY_COMPILER], [
  AS_IF([test -z "$CXX"], [AC_CHECK_TOOLS([CXX], [g++ c++ clang++])])
  AS_IF([test -z "$CXX"], [GP_LACKS_COMPILER
    GP_STOP_IF_LACKING])
])

AC_DEFUN([GP_LACKS_COMPILER], [GP_LACKS([g++ 11], [g++], [gcc-c++ (RHEL 8: gcc-toolset-13)])])

# GP_CXX20: does the compiler have the C++20 that we use, and the static libraries that go into the collector?
AC_DEFUN([GP_CXX20], [
  gp_saved_CXX=$CXX
  CXX="$CXX -std=c++20"
  AC_MSG_CHECKING([whether $CXX has C++20])
  AC_COMPILE_IFELSE(
    [AC_LANG_PROGRAM([[#include <bit>
                       #include <span>]], [[return std::bit_cast<int>(0U);]])],
    [AC_MSG_RESULT([yes])],
    [AC_MSG_RESULT([no])
     CXX=$gp_saved_CXX
     GP_LACKS_COMPILER])

  AC_MSG_CHECKING([for libstdc++.a and libsupc++.a])
  gp_saved_LIBS=$LIBS
  LIBS="-static-libstdc++ -static-libgcc -lsupc++"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([], [[delete new int;]])],
    [AC_MSG_RESULT([yes])],
    [AC_MSG_RESULT([no])
     GP_LACKS([libstdc++.a], [g++], [libstdc++-static])])
  LIBS=$gp_saved_LIBS
])
