# Writes the licences of what is compiled in into the folder `licences`. It needs a Debian or Ubuntu machine.
cmake_policy(VERSION 3.22)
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

# Sets `libraries` to those that a program needs, but for the C, C++ and CUDA runtimes.
macro(libraries_to_carry program)
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${program} RESOLVED_DEPENDENCIES_VAR libraries
       PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|mvec|dl|rt|pthread|gcc_s|stdc[+][+]|cudart)[.]so")
endmacro()
