#include "report/embedded.hpp"

#include "core/embed.hpp"

namespace mlptrain::report {

MLPTRAIN_EMBED(embedded_font, MLPTRAIN_FONT_FILE)
MLPTRAIN_EMBED(embedded_page_template, MLPTRAIN_PAGE_TEMPLATE)

}  // namespace mlptrain::report
