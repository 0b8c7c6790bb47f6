# singa_add_program(NAME SOURCES file... [PROTOS file...])
#
# Makes the executable NAME, a `singa` with types of your own (docs/api.md).
# Each FILE.proto may import "proto/job.proto" and the others, and the sources
# include it as "FILE.pb.h".
function(singa_add_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PROTOS")
  if(DEFINED arg_UNPARSED_ARGUMENTS OR NOT DEFINED arg_SOURCES)
    message(FATAL_ERROR "Write singa_add_program(${name} SOURCES file... [PROTOS file...])")
  endif()
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE singa::singa)

  if(DEFINED arg_PROTOS)
    get_property(schema_dir TARGET singa::singa PROPERTY SINGA_SCHEMA_DIR)
    set(generated_dir "${CMAKE_CURRENT_BINARY_DIR}/${name}_protos")
    file(MAKE_DIRECTORY "${generated_dir}")
    set(schemas)
    set(imports)
    set(generated)
    foreach(schema IN LISTS arg_PROTOS)
      cmake_path(ABSOLUTE_PATH schema NORMALIZE)
      cmake_path(GET schema PARENT_PATH folder)
      cmake_path(GET schema STEM LAST_ONLY stem)
      list(APPEND schemas "${schema}")
      list(APPEND imports "-I${folder}")
      list(APPEND generated "${generated_dir}/${stem}.pb.cc" "${generated_dir}/${stem}.pb.h")
    endforeach()
    add_custom_command(OUTPUT ${generated}
      COMMAND "${Protobuf_PROTOC_EXECUTABLE}" "--cpp_out=${generated_dir}" ${imports}
              "-I${schema_dir}" ${schemas}
      DEPENDS ${schemas} "${schema_dir}/proto/job.proto"
      VERBATIM)
    target_sources(${name} PRIVATE ${generated})
    target_include_directories(${name} SYSTEM PRIVATE "${generated_dir}")
  endif()

  # A program looks for the optional modules beside itself, where they may be already.
  get_property(modules TARGET singa::singa PROPERTY SINGA_MODULES)
  foreach(module IN LISTS modules)
    add_custom_command(TARGET ${name} POST_BUILD
      COMMAND sh -c [[test "$1" -ef "$2/${1##*/}" || ln -sf "$1" "$2/"]] link
              "${module}" "$<TARGET_FILE_DIR:${name}>"
      VERBATIM)
  endforeach()
endfunction()
