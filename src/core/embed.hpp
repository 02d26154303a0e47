#pragma once

#include <string_view>

// Defines function `name`, which returns the bytes that the file at `path` held at build time.
#define MLPTRAIN_EMBED(name, path)                                                          \
  asm(".pushsection .rodata\n"                                                              \
      ".balign 16\n" #name "_begin: .incbin \"" path "\"\n" #name "_end: .popsection\n");   \
  extern "C" __attribute__((visibility("hidden"))) const char name##_begin[], name##_end[]; \
  std::string_view name() { return {name##_begin, name##_end}; }
