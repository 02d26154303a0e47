#include "cuda/shared_library.hpp"

#include <dlfcn.h>
#include <link.h>

namespace mlptrain {

void* find_symbol(const char* library, const char* name) {
  void* handle = dlopen(library, RTLD_LAZY | RTLD_LOCAL);
  return handle == nullptr ? nullptr : dlsym(handle, name);
}

std::string path_of_library(const char* library) {
  void* handle = dlopen(library, RTLD_LAZY | RTLD_LOCAL);
  link_map* entry = nullptr;
  return handle != nullptr && dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&entry)) == 0 ? entry->l_name
                                                                                               : library;
}

}  // namespace mlptrain
