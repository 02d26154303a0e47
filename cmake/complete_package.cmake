# Run by CPack on the staged files. Both packages get the licences of what is compiled in. The .deb then depends on the
# system's shared libraries, while the .tar.gz carries them. It needs a Debian or Ubuntu machine.
cmake_policy(VERSION 3.22)
set(root ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})
set(licences ${root}/${CPACK_MLPTRAIN_LICENCE_DIR})
file(MAKE_DIRECTORY ${licences})

# Copies the notice of the package that owns `file`, with the licence texts that it refers to, and lists its source.
function(add_notice_for file)
  string(REGEX REPLACE "^/usr" "" pattern ${file}) # A package may list it under /lib or under /usr/lib.
  execute_process(COMMAND dpkg-query --search "*${pattern}" OUTPUT_VARIABLE owner COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "^[^:]+" package "${owner}")
  if(EXISTS ${licences}/${package})
    return()
  endif()
  file(READ /usr/share/doc/${package}/copyright notice)
  file(WRITE ${licences}/${package} "${notice}")
  string(REGEX MATCHALL "/usr/share/common-licenses/[-A-Za-z0-9.]*[A-Za-z0-9]" texts "${notice}")
  foreach(text ${texts})
    if(EXISTS ${text})
      file(COPY ${text} DESTINATION ${licences}/common-licenses FOLLOW_SYMLINK_CHAIN)
    endif()
  endforeach()
  execute_process(COMMAND dpkg-query --show "--showformat=\${Package}: \${source:Package} \${source:Version}\n" ${package}
                  OUTPUT_VARIABLE source COMMAND_ERROR_IS_FATAL ANY)
  file(APPEND ${licences}/SOURCES "${source}")
endfunction()

cmake_host_system_information(RESULT distribution QUERY DISTRIB_PRETTY_NAME)
file(WRITE ${licences}/SOURCES "Each notice here, and the source package of ${distribution} that it belongs to:\n")
foreach(file include/CLI/CLI.hpp include/Random123/philox.h include/boost/crc.hpp include/eigen3/Eigen/Core
             include/fmt/core.h include/kainjow/mustache.hpp include/nlohmann/json.hpp include/protozero/pbf_writer.hpp
             include/toml.hpp share/fonts/truetype/dejavu/DejaVuSans.ttf)
  add_notice_for(/usr/${file})
endforeach()

if(CPACK_GENERATOR STREQUAL "TGZ")
  find_program(patchelf patchelf REQUIRED)
  # The program needs every library that libmlptrain does. The CUDA runtime is already in place.
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${root}/${CPACK_MLPTRAIN_PROGRAM} RESOLVED_DEPENDENCIES_VAR libraries
       PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|mvec|dl|rt|pthread|gcc_s|stdc\\+\\+|cudart)\\.so")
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
