# Each folder uses only folders above it.
singa_folder(base LIBRARIES fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
singa_folder(config USES base LIBRARIES singa_proto)
singa_folder(tensor USES base)
singa_folder(device/reference USES tensor LIBRARIES ${CMAKE_DL_LIBS})
singa_folder(device/cpu USES tensor LIBRARIES hwy::hwy)
singa_folder(device/loader USES tensor)
singa_folder(data USES config LIBRARIES PkgConfig::lmdb ZLIB::ZLIB "${CSV_LIBRARY}"
             FastFloat::fast_float nlohmann_json::nlohmann_json)
singa_folder(layers USES config tensor)
singa_folder(optim USES config tensor)
singa_folder(net USES layers optim)
singa_folder(comm USES base LIBRARIES PkgConfig::sodium PkgConfig::zmq nlohmann_json::nlohmann_json)
singa_folder(cluster USES base LIBRARIES PkgConfig::sodium "${ZOOKEEPER_LIBRARY}")
singa_folder(mpi USES cluster comm)
singa_folder(exchange USES comm net optim)
singa_folder(model USES data LIBRARIES nlohmann_json::nlohmann_json PkgConfig::xxhash)
singa_folder(report USES base
             LIBRARIES singa_proto nlohmann_json::nlohmann_json PkgConfig::isal PkgConfig::tinyxml2)
singa_folder(train USES cluster data device/cpu device/reference exchange model mpi report
             LIBRARIES PkgConfig::glog)
singa_folder(inference USES train)
singa_folder(cli USES inference LIBRARIES PkgConfig::gflags)
singa_folder(driver USES cli device/loader)

target_compile_definitions(singa_device_loader PRIVATE SINGA_GPU_INTERFACE="${SINGA_GPU_INTERFACE}")
target_link_libraries(singa_data PRIVATE ${images_LINK_LIBRARIES})
target_compile_definitions(singa_mpi PRIVATE SINGA_MPI_INTERFACE="${SINGA_MPI_INTERFACE}")
# OpenBLAS is loaded when a job asks for it, so only its header is needed here.
target_include_directories(singa_device_reference SYSTEM PRIVATE ${openblas_INCLUDE_DIRS})
# The vector targets that kernels are built for. Products are fused only where a
# kernel says so, or a value would depend on which copy of a loop computed it.
target_compile_definitions(singa_device_cpu PUBLIC
  "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_SSE4|HWY_NEON|HWY_EMU128|HWY_SCALAR))")
target_compile_options(singa_device_cpu PRIVATE -ffp-contract=off)
# Every value of a file, a batch or a gradient passes through these loops, which -O2 leaves scalar.
set_source_files_properties(data/csv_blocks.cc data/element.cc data/scaling.cc device/cpu/chain.cc exchange/bfloat16.cc
                            exchange/reconciler.cc exchange/shard.cc
                            PROPERTIES COMPILE_OPTIONS -O3)
target_include_directories(singa_config PUBLIC "${PROJECT_SOURCE_DIR}/include")

# For users' programs, which see only the public headers and the schema.
add_library(singa_api INTERFACE)
add_library(singa::singa ALIAS singa_api)
target_compile_features(singa_api INTERFACE cxx_std_20)
target_include_directories(singa_api INTERFACE "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(singa_api INTERFACE $<LINK_ONLY:singa_driver> singa_proto)

add_executable(singa cli/main.cc)
target_link_libraries(singa PRIVATE singa_cli singa_device_loader)
set_target_properties(singa PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${SINGA_OUTPUT_DIR}")
singa_mpi_module(singa)

# The CUDA module, which holds its own copy of what it uses from base.
set_target_properties(singa_base PROPERTIES POSITION_INDEPENDENT_CODE ON)
if(SINGA_CUDA_INCLUDE_DIRS)
  singa_folder(device/cuda USES tensor)
  target_include_directories(singa_device_cuda SYSTEM PUBLIC ${SINGA_CUDA_INCLUDE_DIRS})
  set_target_properties(singa_device_cuda PROPERTIES POSITION_INDEPENDENT_CODE ON)
  if(NOT SINGA_SANITIZE)
    singa_cuda_module()
    add_dependencies(singa singa_cuda)
  endif()
endif()

# What singa_add_program needs to know. Once installed, singa-config.cmake says it.
set_property(TARGET singa_api PROPERTY SINGA_SCHEMA_DIR "${PROJECT_SOURCE_DIR}")
foreach(module singa_cuda singa_mpi_module)
  if(TARGET ${module})
    set_property(TARGET singa_api APPEND PROPERTY SINGA_MODULES "$<TARGET_FILE:${module}>")
  endif()
endforeach()
