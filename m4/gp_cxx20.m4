# GP_CXX20: does the compiler have the C++20 that we use?
AC_DEFUN([GP_CXX20], [
  CXX="$CXX -std=c++20"
  AC_MSG_CHECKING([whether $CXX has C++20])
  AC_COMPILE_IFELSE(
    [AC_LANG_PROGRAM([[#include <bit>
                       #include <span>]], [[return std::bit_cast<int>(0U);]])],
    [AC_MSG_RESULT([yes])],
    [AC_MSG_ERROR([a C++20 compiler is needed, such as g++ 12])])
])
