# singa_folder(FOLDER [COLD] [USES folder...] [LIBRARIES library...])
#
# Makes the library singa_FOLDER from src/FOLDER. It can include the headers
# of the folders it uses and no others: each folder is published through a link
# in an include directory of its own, and must be declared before its users.
# A COLD folder has no hot loop, so it is optimised less, which compiles sooner.
function(singa_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "COLD" "" "USES;LIBRARIES")
  string(REPLACE "/" "_" name "${folder}")
  set(target "singa_${name}")
  set(source_dir "${PROJECT_SOURCE_DIR}/src/${folder}")
  file(GLOB sources CONFIGURE_DEPENDS "${source_dir}/*.cc" "${source_dir}/*.h")
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(${target} STATIC ${sources})
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
  singa_fast_build(${target} singa_headers)
  if(arg_COLD)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
  endif()

  set(include_dir "${PROJECT_BINARY_DIR}/folders/${name}/src")
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY "${include_dir}/${parent}")
  file(CREATE_LINK "${source_dir}" "${include_dir}/${folder}" SYMBOLIC)
  target_include_directories(${target} PUBLIC "${include_dir}")

  foreach(used IN LISTS arg_USES)
    string(REPLACE "/" "_" used "singa_${used}")
    if(NOT TARGET ${used})
      message(FATAL_ERROR "src/${folder} may use only folders declared before it, not ${used}")
    endif()
    target_link_libraries(${target} PUBLIC ${used})
  endforeach()
  target_link_libraries(${target} PUBLIC ${arg_LIBRARIES})
  if(SINGA_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
endfunction()
