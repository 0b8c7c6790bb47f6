# Which GPUs the CUDA module is compiled for.

# Machine code for each, and PTX for the last, which newer GPUs compile as they load it.
set(SINGA_CUDA_ARCHITECTURES 75 80 86 89 90 CACHE STRING "The GPUs to build for, oldest first")
set(SINGA_ONLY_GPUS "" CACHE STRING "If not empty, build only what these GPUs need, such as 86")

# Sets `architectures` to those of SINGA_CUDA_ARCHITECTURES that are to be built.
function(singa_choose_architectures)
  set(chosen)
  foreach(gpu IN LISTS SINGA_ONLY_GPUS)
    list(GET SINGA_CUDA_ARCHITECTURES 0 nearest)
    foreach(architecture IN LISTS SINGA_CUDA_ARCHITECTURES)
      if(architecture LESS_EQUAL gpu)
        set(nearest ${architecture})
      endif()
    endforeach()
    list(APPEND chosen ${nearest})
  endforeach()
  if(NOT chosen)
    set(chosen ${SINGA_CUDA_ARCHITECTURES})
  endif()
  list(REMOVE_DUPLICATES chosen)
  list(SORT chosen COMPARE NATURAL)
  # Older code has no TF32 or bfloat16 products, so it must not be the PTX that a newer GPU loads.
  list(GET chosen -1 newest)
  if(newest LESS 80)
    list(APPEND chosen 80)
  endif()
  set(architectures ${chosen} PARENT_SCOPE)
endfunction()
