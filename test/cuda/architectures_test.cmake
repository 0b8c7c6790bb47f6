# Checks which architectures are built for a machine's GPUs. Run it with cmake -P.
include(${CMAKE_CURRENT_LIST_DIR}/../../cmake/cuda_architectures.cmake)

function(expect SINGA_ONLY_GPUS expected)
  singa_choose_architectures()
  if(NOT architectures STREQUAL expected)
    message(SEND_ERROR "GPUs \"${SINGA_ONLY_GPUS}\" give \"${architectures}\", not \"${expected}\"")
  endif()
endfunction()

expect("" "75;80;86;89;90")
expect("90;86;86" "86;90")
expect("87" "86")
expect("120" "90")
expect("75" "75;80")
