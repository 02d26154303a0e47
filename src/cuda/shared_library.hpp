#pragma once

#include <string>

namespace mlptrain {

// A function of a library that is loaded on first use and stays loaded. Null if either is missing.
void* find_symbol(const char* library, const char* name);

// The file that the loader takes for this library, or its name if there is none.
std::string path_of_library(const char* library);

template <class Function>
Function* find_function(const char* library, const char* name) {
  return reinterpret_cast<Function*>(find_symbol(library, name));
}

}  // namespace mlptrain
