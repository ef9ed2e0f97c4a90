# GP_WARNINGS: which warnings, and are they errors? Sets WARNING_FLAGS.
AC_DEFUN([GP_WARNINGS], [
  AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make compiler warnings errors])])
  # g++ 12 sees overlapping copies in many a correct assignment to a std::string.
  WARNING_FLAGS="-Wall -Wextra -Wshadow -Wconversion -Wno-restrict"
  AS_IF([test "$enable_werror" = yes], [WARNING_FLAGS="$WARNING_FLAGS -Werror"])
  AC_SUBST([WARNING_FLAGS])
])
