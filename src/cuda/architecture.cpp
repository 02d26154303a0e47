#include "cuda/architecture.hpp"

#include <sstream>
#include <string>

namespace mlptrain {

// Machine code runs on cards of its own major version from its minor version on, and PTX on all later cards too. Code
// with the suffix "f" runs within its major version only, and code with "a" on that one architecture. The driver
// takes the newest machine code that runs, and otherwise the newest PTX.
KernelCode code_for(int card_architecture, std::string_view built) {
  KernelCode machine_code;
  KernelCode ptx;
  std::istringstream names{std::string(built)};
  for (std::string name; names >> name;) {
    const KernelCode code = {std::stoi(name.substr(name.find('_') + 1)), name.starts_with("compute_")};
    const bool same_major = code.architecture / 10 == card_architecture / 10;
    const bool runs = name.ends_with('a') ? code.architecture == card_architecture
                                          : code.architecture <= card_architecture &&
                                                (same_major || (code.is_ptx && !name.ends_with('f')));
    KernelCode& best = code.is_ptx ? ptx : machine_code;
    if (runs && code.architecture > best.architecture) best = code;
  }
  return machine_code.architecture > 0 ? machine_code : ptx;
}

}  // namespace mlptrain
