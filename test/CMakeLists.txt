find_package(GTest REQUIRED)

# Tests spend their time in the libraries, so they are built for compile speed.
add_compile_options(-O0)
singa_precompiled_headers(singa_test_headers <gmock/gmock.h> <gtest/gtest.h>)
target_link_libraries(singa_test_headers PRIVATE GTest::gmock)

# The labels by which .ci/run and .ci/full choose tests:
#   asan   runs under AddressSanitizer in .ci/run; the targets unit_tests and singa build these
#   tsan   runs under ThreadSanitizer too
#   long   left out of bin/test.sh
add_custom_target(unit_tests)

# singa_test(FOLDER LIBRARY...) makes FOLDER_test from test/FOLDER/*.cc.
function(singa_test folder)
  file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cc")
  if(NOT sources)
    return()
  endif()
  add_executable(${folder}_test ${sources})
  singa_fast_build(${folder}_test singa_test_headers)
  add_dependencies(unit_tests ${folder}_test)
  target_include_directories(${folder}_test PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
  target_link_libraries(${folder}_test PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  add_test(NAME ${folder} COMMAND ${folder}_test WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  set_tests_properties(${folder} PROPERTIES TIMEOUT 600 LABELS asan)
endfunction()

singa_test(base singa_base)
singa_test(config singa_config)
singa_test(device singa_device_cpu singa_device_loader singa_device_reference)
singa_test(data singa_data_loader)
singa_test(tokenizer singa_data_tokenizer)
singa_test(optim singa_optim)
singa_test(ops singa_device_reference)
singa_test(net singa_net_compile singa_net_exec singa_device_cpu singa_device_reference)
singa_test(comm singa_comm)
singa_test(cluster singa_cluster)
singa_test(exchange singa_exchange singa_device_cpu)
singa_test(model singa_model singa_config)
singa_test(report singa_report)
singa_test(train singa_train_commands)
singa_test(fuzz singa_data_tokenizer singa_train_commands)
set_property(TEST comm exchange train APPEND PROPERTY LABELS tsan)

if(TARGET singa_cuda)
  # device_test finds the module beside itself, as singa does.
  add_dependencies(device_test singa_cuda)
  file(CREATE_LINK "${SINGA_OUTPUT_DIR}/libsinga_cuda.so"
       "${CMAKE_CURRENT_BINARY_DIR}/libsinga_cuda.so" SYMBOLIC)
endif()
if(TARGET singa_device_cuda)
  # The CUDA device on a stand-in for NVIDIA's libraries. The two call each other, so this is no archive.
  file(GLOB sources CONFIGURE_DEPENDS cuda/stand_in/*.cc)
  add_library(singa_cuda_stand_in OBJECT ${sources})
  singa_fast_build(singa_cuda_stand_in singa_headers)
  # It computes what a GPU would, so it is optimised in every build, whatever the headers' flags.
  target_compile_options(singa_cuda_stand_in PRIVATE -O2)
  set_target_properties(singa_cuda_stand_in PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
  target_include_directories(singa_cuda_stand_in PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
  target_link_libraries(singa_cuda_stand_in PUBLIC singa_device_cuda)

  singa_test(cuda singa_cuda_stand_in singa_device_reference)
  target_sources(cuda_test PRIVATE device/generators.cc device/operation_case.cc
                 device/gpu_bfloat16_test.cc device/gpu_operations_test.cc device/gpu_streams_test.cc)
endif()

add_test(NAME cuda_architectures
  COMMAND "${CMAKE_COMMAND}" -P "${CMAKE_CURRENT_SOURCE_DIR}/cuda/architectures_test.cmake")

add_test(NAME cifar10_example
  COMMAND python3 "${CMAKE_CURRENT_SOURCE_DIR}/data/cifar10_example_test.py" "$<TARGET_FILE:singa>")
set_tests_properties(cifar10_example PROPERTIES TIMEOUT 600)

# These run the executable.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
function(singa_python_test name)
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${ARGN}
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 ENVIRONMENT "SINGA=$<TARGET_FILE:singa>")
endfunction()

singa_python_test(e2e -m unittest discover --start-directory e2e --top-level-directory .)
singa_python_test(inputs -m unittest discover --start-directory inputs --top-level-directory .)
singa_python_test(tables -m unittest tables.test_tables)
singa_python_test(scores -m unittest scores.test_scores scores.test_losses)
singa_python_test(speech_example data/speech_example_test.py)
singa_python_test(split_examples data/split_examples_test.py)
singa_python_test(char_rnn_rbm_examples data/char_rnn_rbm_examples_test.py)
singa_python_test(transformer_examples data/transformer_examples_test.py)
singa_python_test(bench_scripts bench/scripts_test.py)
if(NOT SINGA_SANITIZE AND CMAKE_BUILD_TYPE STREQUAL "Release")
  singa_python_test(pack pack_test.py "${PROJECT_BINARY_DIR}")
  singa_python_test(install -m pytest install_test.py)
  set_property(TEST install APPEND PROPERTY ENVIRONMENT "SINGA_BUILD_DIR=${PROJECT_BINARY_DIR}")
endif()
singa_python_test(python -m pytest python)
set_property(TEST python APPEND PROPERTY ENVIRONMENT "RNNLM=$<TARGET_FILE:rnnlm>")
singa_python_test(init -m pytest init)
singa_python_test(generation -m pytest generation)
singa_python_test(docs -m pytest docs)
foreach(layout single threads reference_kernels fast_convolution
               two_workers three_workers two_processes separate_servers feature hybrid automatic)
  singa_python_test(reference_${layout} check_reference.py $<TARGET_FILE:singa> --layouts ${layout})
endforeach()
set_property(TEST reference_two_processes PROPERTY LABELS asan)
foreach(topic synchronous downpour hogwild starting stopping silence restarts strangers
              partitioned random_partitions planning checkpoints second_copies early_stopping
              step_options frozen link_advice local_steps)
  singa_python_test(layouts_${topic} -m unittest layouts.test_${topic})
endforeach()
# Hogwild races by design.
set_property(TEST layouts_synchronous layouts_downpour layouts_partitioned layouts_second_copies
             layouts_local_steps
             APPEND PROPERTY LABELS tsan)
foreach(topic models figures losses targets)
  singa_python_test(defaults_${topic} -m unittest defaults.test_${topic})
endforeach()
singa_python_test(hosts_localhost -m unittest hosts.test_localhost)
singa_python_test(hosts_cluster -m hosts.isolated -m unittest hosts.test_cluster)
singa_python_test(hosts_elastic -m hosts.isolated -m unittest hosts.test_elastic)
singa_python_test(hosts_faults -m hosts.isolated -m unittest hosts.test_faults)
set_tests_properties(hosts_cluster hosts_elastic hosts_faults PROPERTIES SKIP_RETURN_CODE 77)
set_tests_properties(hosts_faults PROPERTIES TIMEOUT 1800 LABELS long)

# The same program with simulated GPUs behind `gpu:`.
add_library(singa_simulated_gpus OBJECT accelerator/platform.cc accelerator/simulated_gpu.cc)
target_include_directories(singa_simulated_gpus PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(singa_simulated_gpus PRIVATE singa_device_cpu singa_device_loader)
add_executable(singa_simulated ../src/cli/main.cc)
target_link_libraries(singa_simulated PRIVATE singa_simulated_gpus singa_cli singa_device_loader)
singa_test(bench singa_transfer_benchmark singa_device_cpu)
target_sources(bench_test PRIVATE accelerator/simulated_gpu.cc)
foreach(peer_access 0 1)
  foreach(layout gpu two_gpus four_gpus two_gpus_servers four_gpus_servers)
    set(name simulated_reference_${layout}_peer${peer_access})
    singa_python_test(${name} check_reference.py $<TARGET_FILE:singa_simulated> --layouts ${layout})
    set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT SINGA_SIMULATED_PEER_ACCESS=${peer_access})
  endforeach()
endforeach()
foreach(topic synchronous downpour hogwild partitioned processes traffic failures tables frozen inputs local_steps)
  singa_python_test(gpus_${topic} -m unittest gpus.test_${topic})
  set_tests_properties(gpus_${topic} PROPERTIES ENVIRONMENT "SINGA=$<TARGET_FILE:singa_simulated>")
endforeach()
set_property(TEST bench_scripts APPEND PROPERTY ENVIRONMENT "SIMULATED_SINGA=$<TARGET_FILE:singa_simulated>")
set_property(TEST gpus_synchronous gpus_downpour APPEND PROPERTY LABELS tsan)

singa_python_test(report_events -m unittest report.test_events)
singa_python_test(report_page -m unittest report.test_page)
set_tests_properties(report_page PROPERTIES ENVIRONMENT "SINGA=$<TARGET_FILE:singa_simulated>")

# Users' programs. The first has simulated GPUs too.
singa_add_program(api_program SOURCES api/main.cc PROTOS api/options.proto)
target_link_libraries(api_program PRIVATE singa_simulated_gpus)
foreach(topic types jobs)
  singa_python_test(api_${topic} -m unittest api.test_${topic})
  set_tests_properties(api_${topic} PROPERTIES
    ENVIRONMENT "SINGA=$<TARGET_FILE:api_program>;PLAIN_SINGA=$<TARGET_FILE:singa>")
endforeach()
singa_python_test(api_rnnlm -m unittest api.test_rnnlm)
set_tests_properties(api_rnnlm PROPERTIES ENVIRONMENT "SINGA=$<TARGET_FILE:rnnlm>")

if(TARGET singa_cuda_stand_in)
  add_executable(singa_stand_in cuda/program/main.cc)
  target_link_libraries(singa_stand_in PRIVATE singa_cli singa_cuda_stand_in)
  foreach(layout gpu two_gpus two_gpus_hybrid two_gpus_servers)
    singa_python_test(stand_in_reference_${layout} check_reference.py $<TARGET_FILE:singa_stand_in> --layouts ${layout})
  endforeach()
  singa_python_test(stand_in_one_gpu -m unittest gpus.test_one_gpu gpus.test_inputs.SameBatchesTest)
  singa_python_test(stand_in_processes -m unittest gpus.test_processes.AnswerTest gpus.test_processes.ModelsTest
                    gpus.test_processes.UnderTheScriptTest)
  set_tests_properties(stand_in_one_gpu stand_in_processes PROPERTIES ENVIRONMENT "SINGA=$<TARGET_FILE:singa_stand_in>")
endif()

foreach(topic sequences sequence_inputs rbm layouts gpus generation outputs layer_types mistakes transformers)
  singa_python_test(models_${topic} -m unittest models.test_${topic})
endforeach()
set_tests_properties(models_gpus PROPERTIES ENVIRONMENT "SINGA=$<TARGET_FILE:singa_simulated>")

foreach(topic models operators files)
  singa_python_test(imported_${topic} -m unittest imported.test_${topic})
endforeach()
set_property(TEST imported_operators imported_files PROPERTY LABELS asan)

include(mpi/tests.cmake)

foreach(topic predict onnx raw_columns weights)
  singa_python_test(shipping_${topic} -m unittest shipping.test_${topic})
endforeach()
set_property(TEST shipping_predict APPEND PROPERTY ENVIRONMENT
  "SIMULATED_SINGA=$<TARGET_FILE:singa_simulated>" "USERS_SINGA=$<TARGET_FILE:api_program>")

foreach(topic folders shipping hub language lora text_export)
  singa_python_test(pretrained_${topic} -m unittest pretrained.test_${topic})
endforeach()

get_directory_property(tests TESTS)

# These tests wait for a timeout of 3 s or less to fire, which healthy peers must meet.
set(serial ${tests})
list(FILTER serial INCLUDE REGEX "^(comm|train|layouts_(silence|restarts)|(gpus|mpi)_failures)$")
set_property(TEST ${serial} PROPERTY RUN_SERIAL ON)

# The slowest tests start first, even before CTest has timed any.
set(slow ${tests})
list(FILTER slow INCLUDE REGEX "^(bench_scripts|cuda|device|hosts_cluster)$")
set_property(TEST ${slow} PROPERTY COST 1000)
# With AddressSanitizer they can take ten minutes.
set_property(TEST ${slow} PROPERTY TIMEOUT 1800)

# For sanitizer builds, in every test above.
set_property(TEST ${tests} APPEND PROPERTY ENVIRONMENT
  "LSAN_OPTIONS=print_suppressions=0 suppressions='${CMAKE_CURRENT_SOURCE_DIR}/cluster/lsan.supp'"
  "TSAN_OPTIONS=halt_on_error=1 suppressions='${CMAKE_CURRENT_SOURCE_DIR}/comm/tsan.supp'")
