// The value of --member: words such as bins=16, named after the flags that they override.
#pragma once

#include "fit/spec.hpp"
#include "options/flag.hpp"

namespace mlptrain {

ValueType<Activation> activation_value();
ValueType<MemberSpec> member_value();

}  // namespace mlptrain
