# Run at every build, since the commit can change without CMake noticing. Rewrites OUTPUT only when it has.
set(commit "")
if(EXISTS ${SOURCE_DIR}/.git)
  execute_process(COMMAND git describe --always --dirty --abbrev=12 --exclude=* WORKING_DIRECTORY ${SOURCE_DIR}
                  OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT commit)
  set(commit unknown)
endif()
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT [[
namespace mlptrain::cli {
extern const char* const kVersion = "@VERSION@ (commit @commit@)";
}
]] @ONLY)
