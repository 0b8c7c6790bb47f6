# Each folder uses only folders above it: those that it names, and what they use.
set(json nlohmann_json::nlohmann_json)
singa_folder(base LIBRARIES fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
singa_folder(config COLD USES base LIBRARIES singa_proto)
singa_folder(tensor USES base)
singa_folder(ops COLD USES tensor)
singa_list(singa_ops ops h OPERATION "static_assert.IsOperation<([A-Za-z0-9]+)>")
singa_folder(device/reference USES ops LIBRARIES ${CMAKE_DL_LIBS})
singa_folder(device/cpu USES ops LIBRARIES hwy::hwy PkgConfig::hwloc)
singa_folder(device/loader USES tensor)

singa_folder(data/io USES base LIBRARIES ZLIB::ZLIB)
singa_folder(data/dataset USES data/io
  LIBRARIES FastFloat::fast_float ${json} PkgConfig::utf8proc PkgConfig::xxhash)
singa_folder(data/records USES config data/dataset LIBRARIES PkgConfig::lmdb)
singa_folder(data/arrays USES data/dataset)
singa_folder(data/table USES data/dataset LIBRARIES tsl::robin_map)
singa_folder(data/schema COLD USES data/table)
singa_folder(data/csv USES data/records data/schema LIBRARIES "${CSV_LIBRARY}")
singa_folder(data/image USES data/dataset LIBRARIES "${CSV_LIBRARY}")
singa_folder(data/kaldi USES data/dataset)
singa_folder(data/tokenizer USES config
  LIBRARIES ${json} PkgConfig::pcre2 PkgConfig::utf8proc tsl::robin_map)
singa_folder(data/text USES data/csv data/tokenizer LIBRARIES PkgConfig::sodium)
singa_folder(data/loader USES data/arrays data/image data/kaldi data/text)

singa_folder(layers COLD USES config ops)
singa_list(singa_layers layers cc LAYER "void Build([A-Za-z0-9]+).Layer& layer. [{]")
singa_folder(optim USES config ops)
singa_folder(net/params USES layers optim)
singa_folder(net/ir COLD USES net/params)
singa_folder(net/graph COLD USES net/ir)
singa_folder(net/parallel COLD USES net/graph)
singa_folder(net/passes COLD USES net/parallel)
singa_folder(net/compile COLD USES net/passes)
singa_folder(net/exec USES net/ir)
singa_folder(model USES data/dataset LIBRARIES singa_proto PkgConfig::sodium)
singa_folder(pretrained/onnx COLD USES layers model LIBRARIES singa_onnx_proto)
singa_folder(pretrained/hub COLD USES base LIBRARIES PkgConfig::sodium)
singa_folder(pretrained/nets COLD USES layers model)
singa_folder(pretrained COLD USES data/tokenizer pretrained/hub pretrained/nets pretrained/onnx)
singa_folder(report COLD USES base LIBRARIES singa_proto ${json} PkgConfig::isal PkgConfig::tinyxml2)

singa_folder(comm USES base LIBRARIES PkgConfig::sodium PkgConfig::zmq singa_proto)
singa_folder(cluster COLD USES base
  LIBRARIES singa_proto PkgConfig::sodium "${ZOOKEEPER_LIBRARY}")
singa_folder(mpi USES cluster comm)
singa_folder(exchange USES comm net/exec)

singa_folder(train/support COLD USES config device/cpu device/reference LIBRARIES PkgConfig::glog)
singa_folder(train/workspace COLD USES model train/support)
singa_folder(train/plan COLD USES data/loader net/compile net/exec train/support)
singa_folder(train/metrics COLD USES model report train/plan)
singa_folder(train/restore COLD USES pretrained train/metrics train/workspace)
singa_folder(train/mirror COLD USES exchange train/workspace)
singa_folder(train/loop USES exchange train/metrics)
singa_folder(train/record COLD USES train/loop train/mirror train/restore)
singa_folder(train/distributed COLD USES mpi train/record)
singa_folder(train/describe COLD USES train/distributed)
singa_folder(train/commands COLD USES train/describe)

# A trained model is used without ZooKeeper, MPI or ZeroMQ.
singa_folder(inference USES train/restore LIBRARIES singa_onnx_proto)
singa_folder(init COLD USES pretrained train/plan)
singa_folder(cli COLD USES inference init train/commands LIBRARIES PkgConfig::gflags)
singa_folder(api COLD USES cli device/loader)

target_compile_definitions(singa_device_loader PRIVATE SINGA_GPU_INTERFACE="${SINGA_GPU_INTERFACE}")
target_link_libraries(singa_data_image PRIVATE ${images_LINK_LIBRARIES})
target_compile_definitions(singa_mpi PRIVATE SINGA_MPI_INTERFACE="${SINGA_MPI_INTERFACE}")
# OpenBLAS and libcurl are loaded when a job needs them, so only their headers are needed here.
target_include_directories(singa_pretrained_hub SYSTEM PRIVATE ${curl_INCLUDE_DIRS})
target_include_directories(singa_device_reference SYSTEM PRIVATE ${openblas_INCLUDE_DIRS})
# The vector targets that kernels are built for.
target_compile_definitions(singa_device_cpu PUBLIC
  "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_SSE4|HWY_NEON|HWY_EMU128|HWY_SCALAR))")
# Highway includes a kernel's source again for each vector target, so those compile one by one.
set_target_properties(singa_device_cpu PROPERTIES UNITY_BUILD OFF)
# Every value of a file, a batch or a gradient passes through these loops, which -O2 leaves scalar.
set_source_files_properties(
  data/csv/csv_blocks.cc data/csv/csv_rows.cc data/dataset/element.cc data/dataset/scaling.cc
  data/image/image_resize.cc
  device/cpu/fusion_group.cc
  exchange/bucket_store.cc exchange/mailbox.cc exchange/server_group_sync.cc
  exchange/outer_optimizer.cc exchange/outer_sync.cc exchange/quantize.cc
  model/lora.cc
  PROPERTIES COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)
target_include_directories(singa_config PUBLIC "${PROJECT_SOURCE_DIR}/include")

# For users' programs, which see only the public headers and the schema.
add_library(singa_sdk INTERFACE)
add_library(singa::singa ALIAS singa_sdk)
target_compile_features(singa_sdk INTERFACE cxx_std_20)
target_include_directories(singa_sdk INTERFACE "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(singa_sdk INTERFACE $<LINK_ONLY:singa_api> singa_proto)

add_executable(singa cli/main.cc)
target_link_libraries(singa PRIVATE singa_cli singa_device_loader)
set_target_properties(singa PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${SINGA_OUTPUT_DIR}")
singa_mpi_module(singa)

# The CUDA module, which holds its own copy of what it uses from base. The precompiled headers
# do not fit position-independent code.
set(for_module POSITION_INDEPENDENT_CODE ON DISABLE_PRECOMPILE_HEADERS ON)
set_target_properties(singa_base PROPERTIES ${for_module})
if(SINGA_CUDA_INCLUDE_DIRS)
  singa_folder(device/cuda USES ops)
  singa_list(singa_device_cuda device/cuda h KERNEL "SINGA_KERNEL.([A-Za-z0-9_<>:, ]+)")
  target_include_directories(singa_device_cuda SYSTEM PUBLIC ${SINGA_CUDA_INCLUDE_DIRS})
  set_target_properties(singa_device_cuda PROPERTIES ${for_module})
  if(NOT SINGA_SANITIZE)
    singa_cuda_module()
  endif()
endif()

# What bin/quickstart.sh builds: no more than this machine can use.
add_custom_target(quickstart)
add_dependencies(quickstart singa)
if(SINGA_ONLY_GPUS AND TARGET singa_cuda)
  add_dependencies(quickstart singa_cuda)
endif()

# What singa_add_program needs to know. Once installed, singa-config.cmake says it.
set_property(TARGET singa_sdk PROPERTY SINGA_SCHEMA_DIR "${PROJECT_SOURCE_DIR}")
foreach(module singa_cuda singa_mpi_module)
  if(TARGET ${module})
    set_property(TARGET singa_sdk APPEND PROPERTY SINGA_MODULES "$<TARGET_FILE:${module}>")
  endif()
endforeach()
