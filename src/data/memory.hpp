#pragma once

#include <string_view>

namespace mlptrain {

// What this process can still allocate and use: the least that the machine, its control group and its limits allow.
double usable_memory_bytes();

// Throws InputError.
[[noreturn]] void refuse_size(std::string_view file, double needed_bytes, double usable_bytes);

}  // namespace mlptrain
