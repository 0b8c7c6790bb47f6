# Unity builds and precompiled headers. Most of a small file's compile time goes to the headers
# and templates that its neighbours need too.

# Makes NAME, which holds the precompiled form of the standard headers, of fmt, and of ARGN.
# g++ silently applies their optimisation flags to code that uses them, so each set of flags
# needs its own.
function(singa_precompiled_headers name)
  file(CONFIGURE OUTPUT ${name}.cc CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL "${CMAKE_CURRENT_BINARY_DIR}/${name}.cc")
  target_link_libraries(${name} PRIVATE fmt::fmt)
  target_precompile_headers(${name} PRIVATE <algorithm> <array> <atomic> <chrono> <cmath>
    <condition_variable> <deque> <filesystem> <functional> <map> <memory> <mutex> <optional> <set>
    <span> <string> <thread> <variant> <vector> <fmt/format.h> ${ARGN})
endfunction()

# Compiles the sources of TARGET as one translation unit, on top of HEADERS.
function(singa_fast_build target headers)
  if(SINGA_UNITY)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
      UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
    target_precompile_headers(${target} REUSE_FROM ${headers})
  endif()
endfunction()

singa_precompiled_headers(singa_headers)

# For code without a hot loop, which compiles sooner when it is optimised less.
set(SINGA_COLD_OPTIONS $<$<CONFIG:Release>:-O1>)
singa_precompiled_headers(singa_cold_headers)
target_compile_options(singa_cold_headers PRIVATE ${SINGA_COLD_OPTIONS})
