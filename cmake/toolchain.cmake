# Language level, warnings, ccache and sanitizers. Never -march=native: the
# kernels choose their instructions at run time.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

find_program(CCACHE ccache)
if(CCACHE)
  # Relative paths let one cache serve every checkout. Precompiled headers need the sloppiness.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" CCACHE_NOHASHDIR=1
      CCACHE_SLOPPINESS=pch_defines,time_macros "${CCACHE}")
endif()

add_compile_options(-Wall -Wextra -Wshadow)
# Multiply-adds are fused only where a kernel says so, or a value would depend on which copy of
# a loop computed it. The flag is for all targets, since the precompiled headers must have it too.
add_compile_options(-ffp-contract=off)
if(SINGA_SANITIZE)
  add_compile_options(-O1 -g1 -fno-omit-frame-pointer -fno-sanitize-recover=all
                      "-fsanitize=${SINGA_SANITIZE}")
  add_link_options("-fsanitize=${SINGA_SANITIZE}")
endif()
