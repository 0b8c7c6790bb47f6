# The tests that need Open MPI.
if(NOT TARGET singa_mpi_module)
  return()
endif()

# Programs in this folder find the module beside themselves, as singa does.
file(CREATE_LINK "${SINGA_OUTPUT_DIR}/libsinga_mpi.so"
     "${CMAKE_CURRENT_BINARY_DIR}/libsinga_mpi.so" SYMBOLIC)

add_executable(mpi_test comm/delivery_test.cc mpi/frames_test.cc mpi/ranks_test.cc)
singa_fast_build(mpi_test singa_test_headers)
target_include_directories(mpi_test PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(mpi_test PRIVATE singa_mpi GTest::gmock GTest::gtest_main)
add_dependencies(mpi_test singa_mpi_module)
singa_python_test(mpi mpi/mpirun.py 4 $<TARGET_FILE:mpi_test> --gtest_brief=1)

singa_python_test(reference_mpi check_reference.py $<TARGET_FILE:singa> --layouts mpi)
foreach(topic training launching failures frozen)
  singa_python_test(mpi_${topic} -m unittest mpi.test_${topic})
endforeach()
singa_python_test(mpi_programs -m unittest mpi.test_programs)
set_tests_properties(mpi_programs PROPERTIES ENVIRONMENT "SINGA=$<TARGET_FILE:api_program>")

singa_python_test(mpi_hosts -m hosts.isolated -m unittest mpi.test_hosts)
set_tests_properties(mpi_hosts PROPERTIES
  SKIP_RETURN_CODE 77 ENVIRONMENT "SINGA=$<TARGET_FILE:singa_simulated>")

# Slurm is in no list of packages, since installing it starts services.
find_program(SLURMCTLD slurmctld PATHS /usr/sbin)
if(SLURMCTLD AND NOT SINGA_SANITIZE)
  singa_python_test(mpi_slurm -m hosts.isolated -m unittest mpi.test_slurm)
  set_tests_properties(mpi_slurm PROPERTIES SKIP_RETURN_CODE 77)
endif()

singa_python_test(mpi_gpus -m unittest mpi.test_gpus)
set_tests_properties(mpi_gpus PROPERTIES ENVIRONMENT "SINGA=$<TARGET_FILE:singa_simulated>")
