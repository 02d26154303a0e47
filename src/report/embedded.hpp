// Files built into the library, so that it needs none at run time.
#pragma once

#include <string_view>

namespace mlptrain::report {

std::string_view embedded_font();
std::string_view embedded_page_template();

}  // namespace mlptrain::report
