# Run by CPack on the staged files. Both packages get the licences of what is compiled in. The .deb then depends on the
# system's shared libraries, while the .tar.gz carries them. It needs a Debian or Ubuntu machine.
cmake_policy(VERSION 3.22)
set(root ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})
set(licences ${root}/${CPACK_MLPTRAIN_LICENCE_DIR})
include(${CMAKE_CURRENT_LIST_DIR}/notices.cmake)

if(CPACK_GENERATOR STREQUAL "TGZ")
  find_program(patchelf patchelf REQUIRED)
  # The program needs every library that libmlptrain does. The CUDA runtime is already in place.
  libraries_to_carry(${root}/${CPACK_MLPTRAIN_PROGRAM})
  file(MAKE_DIRECTORY ${root}/${CPACK_MLPTRAIN_PRIVATE_LIBDIR})
  foreach(library ${libraries})
    cmake_path(GET library FILENAME name)
    set(copy ${root}/${CPACK_MLPTRAIN_PRIVATE_LIBDIR}/${name})
    file(REAL_PATH ${library} original)
    file(COPY_FILE ${original} ${copy})
    # The program's own search path does not reach the libraries that these need in turn.
    execute_process(COMMAND ${patchelf} --set-rpath "$ORIGIN" ${copy} COMMAND_ERROR_IS_FATAL ANY)
    add_notice_for(${original})
  endforeach()
endif()
