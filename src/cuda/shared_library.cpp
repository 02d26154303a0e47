#include "cuda/shared_library.hpp"

#include <dlfcn.h>

namespace mlptrain {

void* find_symbol(const char* library, const char* name) {
  void* handle = dlopen(library, RTLD_LAZY | RTLD_LOCAL);
  return handle == nullptr ? nullptr : dlsym(handle, name);
}

}  // namespace mlptrain
