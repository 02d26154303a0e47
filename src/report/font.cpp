#include "report/font.hpp"

#include <cairo-ft.h>
#include <fontconfig/fontconfig.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "mlptrain/error.hpp"
#include "report/embedded.hpp"

namespace mlptrain::report {
namespace {

using Characters = std::vector<FcChar32>;
using FontFace = std::unique_ptr<cairo_font_face_t, decltype(&cairo_font_face_destroy)>;
using Pattern = std::unique_ptr<FcPattern, decltype(&FcPatternDestroy)>;

constexpr FcChar32 kReplacement = 0xFFFD, kEllipsis = 0x2026;
constexpr std::size_t kMostCharacters = 160;  // More than any label has room for.

// Never freed: cairo's caches may hold the face until the process ends.
struct BuiltInFont {
  FT_Library library = nullptr;
  FT_Face outlines = nullptr;
  cairo_font_face_t* face = nullptr;

  BuiltInFont() {
    const std::string_view file = embedded_font();
    if (FT_Init_FreeType(&library) != 0 || FT_New_Memory_Face(library, reinterpret_cast<const FT_Byte*>(file.data()),
                                                              std::ssize(file), 0, &outlines) != 0) {
      throw Error("the built-in font cannot be read");
    }
    face = cairo_ft_font_face_create_for_ft_face(outlines, FT_LOAD_NO_HINTING);
  }
};

Characters decode(std::string_view text) {
  Characters characters;
  while (!text.empty()) {
    FcChar32 code = 0;
    const int size = FcUtf8ToUcs4(reinterpret_cast<const FcChar8*>(text.data()), &code, static_cast<int>(text.size()));
    const bool control = code < 0x20 || (code >= 0x7F && code < 0xA0);
    const bool no_character = code > 0x10FFFF || (code & 0xFFFE) == 0xFFFE || (code >= 0xD800 && code < 0xE000) ||
                              code / 16 == 0xFDD || code / 16 == 0xFDE;
    characters.push_back(size <= 0 || no_character ? kReplacement : control ? ' ' : code);
    text.remove_prefix(std::max(size, 1));
  }
  return characters;
}

// Encodes the characters as UTF-8. Of more than `kept`, the middle ones are replaced by an ellipsis.
std::string encode(Characters characters, std::size_t kept) {
  if (kept < characters.size()) {
    const auto gap = characters.erase(characters.begin() + (kept + 1) / 2, characters.end() - kept / 2);
    characters.insert(gap, kEllipsis);
  }
  std::string text;
  for (const FcChar32 code : characters) {
    FcChar8 bytes[FC_UTF8_MAX_LEN];
    text.append(bytes, bytes + FcUcs4ToUtf8(code, bytes));
  }
  return text;
}

FontFace face_for(const Characters& characters) {
  static const BuiltInFont built_in;
  const auto drawable = [](FcChar32 code) { return FT_Get_Char_Index(built_in.outlines, code) != 0; };
  if (!std::ranges::all_of(characters, drawable)) {
    const std::unique_ptr<FcCharSet, decltype(&FcCharSetDestroy)> needed(FcCharSetCreate(), FcCharSetDestroy);
    for (const FcChar32 code : characters) FcCharSetAddChar(needed.get(), code);
    const Pattern wish(FcPatternCreate(), FcPatternDestroy);
    FcPatternAddCharSet(wish.get(), FC_CHARSET, needed.get());
    FcConfigSubstitute(nullptr, wish.get(), FcMatchPattern);
    FcDefaultSubstitute(wish.get());
    FcResult result = FcResultNoMatch;
    if (const Pattern match(FcFontMatch(nullptr, wish.get(), &result), FcPatternDestroy); match) {
      return {cairo_ft_font_face_create_for_pattern(match.get()), cairo_font_face_destroy};
    }
  }
  return {cairo_font_face_reference(built_in.face), cairo_font_face_destroy};
}

}  // namespace

std::string prepare_text(cairo_t* cairo, std::string_view text, double size, double max_width) {
  const Characters characters = decode(text);
  cairo_set_font_face(cairo, face_for(characters).get());
  cairo_set_font_size(cairo, size);
  for (std::size_t kept = std::min(characters.size(), kMostCharacters);; --kept) {
    std::string line = encode(characters, kept);
    if (kept == 0 || text_advance(cairo, line) <= max_width) return line;
  }
}

double text_advance(cairo_t* cairo, const std::string& prepared) {
  cairo_text_extents_t extents;
  cairo_text_extents(cairo, prepared.c_str(), &extents);
  return extents.x_advance;
}

}  // namespace mlptrain::report
