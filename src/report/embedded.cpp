#include "report/embedded.hpp"

// Defines function `name`, which returns the bytes that the file at `path` held at build time.
#define MLPTRAIN_EMBED(name, path)                                                          \
  asm(".pushsection .rodata\n"                                                              \
      ".balign 16\n" #name "_begin: .incbin \"" path "\"\n" #name "_end: .popsection\n");   \
  extern "C" __attribute__((visibility("hidden"))) const char name##_begin[], name##_end[]; \
  std::string_view name() { return {name##_begin, name##_end}; }

namespace mlptrain::report {

MLPTRAIN_EMBED(embedded_font, MLPTRAIN_FONT_FILE)
MLPTRAIN_EMBED(embedded_page_template, MLPTRAIN_PAGE_TEMPLATE)

}  // namespace mlptrain::report
