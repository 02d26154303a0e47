// Naming a process among those of all machines that share a file system.
#pragma once

#include <string>
#include <string_view>

namespace mlptrain {

// "MACHINE-PID", where MACHINE is hex digits that stand for the host and its namespace of process numbers.
std::string process_id();

bool is_on_this_machine(std::string_view id);

// Whether the process that left this id is gone. That is false for one on another machine, which cannot be asked.
bool has_ended(std::string_view id);

}  // namespace mlptrain
