#pragma once

#include <cairo.h>

#include <string>
#include <string_view>

namespace mlptrain::report {

// Gives `cairo` a font that can draw `text`, and returns the text as one line that cairo will accept, shortened in the
// middle to `max_width`. The font is the built-in one, or one of the system's for a script that this lacks.
std::string prepare_text(cairo_t* cairo, std::string_view text, double size, double max_width);

double text_advance(cairo_t* cairo, const std::string& prepared);

}  // namespace mlptrain::report
