# Run by cpack once the files are in place. The package depends on the libraries of the executable
# alone: CPack's own search would add those of the optional modules, which are CUDA and MPI.
set(scratch "${CPACK_TOPLEVEL_DIRECTORY}/depends")
file(WRITE "${scratch}/debian/control" "")
execute_process(COMMAND dpkg-shlibdeps -O "${CPACK_TEMPORARY_DIRECTORY}/usr/lib/singa/singa"
                WORKING_DIRECTORY "${scratch}" RESULT_VARIABLE failure ERROR_VARIABLE messages
                OUTPUT_VARIABLE depends OUTPUT_STRIP_TRAILING_WHITESPACE)
if(failure)
  message(FATAL_ERROR "dpkg-shlibdeps, of the package dpkg-dev, failed: ${failure}\n${messages}")
endif()
string(REPLACE "shlibs:Depends=" "" CPACK_DEBIAN_PACKAGE_DEPENDS "${depends}")
