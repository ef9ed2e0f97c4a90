#!/usr/bin/env bats
# The one-way order of the layers, in what files include and in what programs link.

# bats file_tags=untimed

load helpers

# Usage: layers ROOT   Their names, from the bottom up.
layers() { sed -n 's|^include core/\(.*\)/Makefile.inc$|\1|p' "$1/core/Makefile.inc"; }

# Usage: wrong_includes ROOT   Prints "FILE includes HEADER" for each include against the order.
wrong_includes() {
  (cd "$1" && grep -rE --include='*.[ch]pp' '^\s*#\s*include\s*["<](core/|spank/|mpi_sync/|tests/|\.\./)' core spank) |
    sed -E 's/:[^"<]*["<]([^">]*).*/ \1/' | LC_ALL=C sort |
    awk -v order="$(layers "$1" | xargs)" '
      BEGIN { count = split(order, names); for (place = 1; place <= count; place++) height[names[place]] = place }
      function is_allowed(file, header,    from, to) {
        split(file, from, "/")
        split(header, to, "/")
        if (from[1] == "spank" && to[1] == "spank") return 1
        if (to[1] != "core" || !(to[2] in height) || header ~ /\.\./) return 0
        if (from[1] == "spank") return height[to[2]] < height["model"] && to[2] != "collector"
        if (!(from[2] in height) || height[to[2]] > height[from[2]]) return 0
        if (header !~ /^core\/collector\/sources\//) return 1
        return file ~ /^core\/collector\/(sources\/|source_table\.cpp$)/
      }
      !is_allowed($1, $2) { print $1, "includes", $2 }'
}

# Usage: libraries_of PROGRAM   Our static libraries that it links, as the build's Makefile names them.
libraries_of() {
  sed -e ':more' -e '/\\$/ { N; s/\\\n//; b more }' "$CLUSTER_BUILD/Makefile" |
    sed -n "s/^${1//[.-]/_}_LDADD = //p" | grep -oE '\blib[a-z_]+\.a\b'
}

# Usage: symbols NM-OPTION... FILE...   Of files in the build, with names as in the source.
symbols() { (cd "$CLUSTER_BUILD" && nm --demangle --format=just-symbols "$@" | LC_ALL=C sort -u); }

# Usage: layers_in LIBRARY...   The layers that their sources come from.
layers_in() {
  local library
  for library; do
    (cd "$CLUSTER_ROOT" && grep -lE "^${library//./_}_SOURCES " core/*/Makefile.inc | cut -d/ -f2)
  done | sort -u
}

need_libraries() { [[ -e $CLUSTER_BUILD/libbase.a ]] || skip "the build has only its programs"; }

@test "every source of core is in a layer, and includes point only down the order" {
  assert_equal "$(layers "$CLUSTER_ROOT" | sort)" "$(find "$CLUSTER_ROOT/core" -name '*.[ch]pp' -printf '%P\n' | cut -d/ -f1 | sort -u)"
  assert_equal "$(wrong_includes "$CLUSTER_ROOT")" ""
}

@test "includes against the order are found" {
  cp -r --no-preserve=mode "$CLUSTER_ROOT/core" "$CLUSTER_ROOT/spank" .
  plant() { echo "#include \"$2\"" >>"$1"; }
  plant core/base/planted.hpp core/options/options.hpp
  plant core/collector/planted.cpp core/collector/sources/nvtx/nvtx_events.hpp
  plant core/collector/sources/nvtx/planted.cpp core/analysis/results.hpp
  plant core/model/planted.cpp ../report/json.hpp
  plant core/session/planted.cpp spank/spank_api.hpp
  plant spank/planted.cpp core/collector/recorder.hpp
  plant spank/planted.cpp core/model/timeline.hpp
  # These are in order.
  plant core/report/planted.cpp core/model/timeline.hpp
  plant spank/planted.cpp core/session/session.hpp
  assert_equal "$(wrong_includes . | grep planted)" "core/base/planted.hpp includes core/options/options.hpp
core/collector/planted.cpp includes core/collector/sources/nvtx/nvtx_events.hpp
core/collector/sources/nvtx/planted.cpp includes core/analysis/results.hpp
core/model/planted.cpp includes ../report/json.hpp
core/session/planted.cpp includes spank/spank_api.hpp
spank/planted.cpp includes core/collector/recorder.hpp
spank/planted.cpp includes core/model/timeline.hpp"
}

@test "no two headers define a type of the same name, which would link and then crash" {
  local headers
  mapfile -t headers < <(grep -rlx 'namespace gpu_profile {' "$CLUSTER_ROOT"/{core,mpi_sync,spank} --include='*.hpp')
  assert [ "${#headers[@]}" -gt 100 ]
  assert_equal "$(sed -nE 's/^(struct|class|enum class) (\w+)( final)? [:{].*/\2/p' "${headers[@]}" | sort | uniq -d)" ""
}

@test "the plugin, the collector and the sampler link no library from model on" {
  local program libraries used
  for program in spank_gpu_profile.so libgpu-profile-collector.so gpu-profile-sampler; do
    mapfile -t libraries < <(libraries_of "$program")
    used=$(layers_in "${libraries[@]}")
    assert grep -qx base <<<"$used"
    assert_equal "$program: $(layers "$CLUSTER_ROOT" | sed -n '/^model$/,$p' | grep -xF "$used")" "$program: "
  done
}

@test "their libraries are whole without the rest, so that nothing depends on --gc-sections" {
  need_libraries
  local program inputs missing
  local -A own_object=([spank_gpu_profile.so]=spank/spank_gpu_profile_so-unit.o
    [libgpu-profile-collector.so]=core/collector/old_glibc.o [gpu-profile-sampler]=core/sampler/main.o)
  for program in "${!own_object[@]}"; do
    mapfile -t inputs < <(libraries_of "$program" && echo "${own_object[$program]}")
    missing=$(LC_ALL=C comm -23 <(symbols --undefined-only "${inputs[@]}") <(symbols --defined-only "${inputs[@]}"))
    assert_equal "$program: $(grep gpu_profile:: <<<"$missing")" "$program: "
    case $program in
      spank*) refute grep -E '^ZSTD_|demangle' <<<"$missing" ;;
      *collector*) refute grep -E '^ZSTD_(decompress|createDCtx)|demangle|fmt::|^hwloc_' <<<"$missing" ;;
      *) refute grep -E '^ZSTD_|demangle|fmt::|^hwloc_' <<<"$missing" ;;
    esac
  done
}

@test "the plugin and the collector hold no function of the layers from model on, and none of the reader" {
  need_libraries
  local program library upper=()
  for library in "$CLUSTER_BUILD"/lib*.a; do
    if layers "$CLUSTER_ROOT" | sed -n '/^model$/,$p' | grep -qxF "$(layers_in "${library##*/}")"; then upper+=("$library"); fi
  done
  # The analysis replaces new and delete, for which these two have the C++ library's.
  nm --demangle --defined-only "${upper[@]}" "$CLUSTER_BUILD/libtools.a" | sed -n 's/^[0-9a-f]* T //p' |
    grep -vE '^operator (new|delete)\(' | LC_ALL=C sort -u >forbidden
  assert [ "${#upper[@]}" -gt 0 ]
  assert grep -q 'recording::Reader::next' forbidden
  for program in spank_gpu_profile.so libgpu-profile-collector.so; do
    symbols "$program" >held
    assert grep -q gpu_profile::parse_settings held
    assert_equal "$program: $(LC_ALL=C comm -12 forbidden held)" "$program: "
  done
}
