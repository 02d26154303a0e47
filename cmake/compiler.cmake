if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

# A Release build is at -O2, and files that are slow to compile or very hot ask for another level with ${MLPTRAIN_O0}
# and the like. All of that gives way to a level in the user's flags, or to another build type.
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
string(REGEX MATCHALL " -O[^ ]*" levels " ${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${build_type}}")
list(POP_BACK levels MLPTRAIN_USERS_LEVEL)
if(build_type STREQUAL "RELEASE" AND NOT MLPTRAIN_USERS_LEVEL)
  string(PREPEND CMAKE_CXX_FLAGS_RELEASE "-O2 ")
  foreach(level O0 O1 O2 O3)
    set(MLPTRAIN_${level} -${level})
  endforeach()
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow>")
if(MLPTRAIN_WERROR)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Werror>"
                      "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings;-Xcompiler=-Wall,-Werror>")
endif()

# mlptrain_unity(TARGET...): compiles each target's sources several at a time. Most of a file's time goes on library
# headers, so this halves a clean build. The price is that a target's files cannot reuse a name in their unnamed
# namespaces. -DCMAKE_UNITY_BUILD=OFF gives each file its own compilation again.
function(mlptrain_unity)
  if(NOT DEFINED CMAKE_UNITY_BUILD)
    set_target_properties(${ARGN} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 12)
  endif()
endfunction()
