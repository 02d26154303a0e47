// One network of a mixture as words such as bins=16, which are named after the flags that they override.
#pragma once

#include "api/values.hpp"
#include "fit/spec.hpp"

namespace mlptrain {

MemberSpec parse_member(const std::string& text);  // Throws InputError.
std::string member_text(MemberSpec member);

ValueType<std::string> member_words();

}  // namespace mlptrain
