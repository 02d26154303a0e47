#pragma once

namespace mlptrain {

// A function of a library that is loaded on first use and stays loaded. Null if either is missing.
void* find_symbol(const char* library, const char* name);

template <class Function>
Function* find_function(const char* library, const char* name) {
  return reinterpret_cast<Function*>(find_symbol(library, name));
}

}  // namespace mlptrain
