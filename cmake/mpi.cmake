# What the MPI module needs, and the digest by which the loader recognises it.

set(mpi_header "${PROJECT_SOURCE_DIR}/src/mpi/library.h")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${mpi_header}")
file(SHA1 "${mpi_header}" SINGA_MPI_INTERFACE)

option(SINGA_MPI "Build the MPI module if MPI is found" ON)
set(why_not "SINGA_MPI is off")
if(SINGA_MPI)
  set(why_not "MPI 3 or newer was not found")
  set(MPI_CXX_SKIP_MPICXX ON CACHE BOOL "Only MPI's C interface is used")
  find_package(MPI 3 QUIET COMPONENTS CXX)
endif()
if(NOT SINGA_MPI OR NOT MPI_CXX_FOUND)
  execute_process(COMMAND "${CMAKE_COMMAND}" -E echo "Building without MPI support: ${why_not}")
endif()

# Makes libsinga_mpi.so, if it can, and has `executable` wait for it.
function(singa_mpi_module executable)
  if(NOT SINGA_MPI OR NOT MPI_CXX_FOUND)
    return()
  endif()
  add_library(singa_mpi_module MODULE "${PROJECT_SOURCE_DIR}/src/mpi/module/main.cc")
  target_compile_definitions(singa_mpi_module PRIVATE SINGA_MPI_INTERFACE="${SINGA_MPI_INTERFACE}")
  target_include_directories(singa_mpi_module PRIVATE "${PROJECT_SOURCE_DIR}/src")
  target_link_libraries(singa_mpi_module PRIVATE MPI::MPI_CXX)
  if(SINGA_WERROR)
    target_compile_options(singa_mpi_module PRIVATE -Werror)
  endif()
  set_target_properties(singa_mpi_module PROPERTIES
    OUTPUT_NAME singa_mpi LIBRARY_OUTPUT_DIRECTORY "${SINGA_OUTPUT_DIR}")
  add_dependencies(${executable} singa_mpi_module)
endfunction()
