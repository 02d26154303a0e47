// Naming a process among those of all machines that share a file system.
#pragma once

#include <string>
#include <string_view>

namespace mlptrain {

// "MACHINE-PID", where MACHINE is hex digits that stand for the host and its namespace of process numbers.
std::string process_id();

// An id that is only a number, as version 0.1.0 wrote it, is of this machine.
bool is_on_this_machine(std::string_view id);

// For an id that another process left. False for one of another machine, which cannot be asked.
bool has_ended(std::string_view id);

}  // namespace mlptrain
