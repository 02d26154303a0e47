// Columns from the Arrow C stream interface, read straight from the producer's buffers.
#include <fmt/chrono.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <deque>
#include <map>

#include "mlptrain/error.hpp"
#include "python/columns.hpp"
#include "table/words.hpp"

namespace mlptrain::python {
namespace {

// The interface's three structures. Their layout is fixed by its specification.
struct ArrowSchema {
  const char *format, *name, *metadata;
  std::int64_t flags, n_children;
  ArrowSchema **children, *dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  std::int64_t length, null_count, offset, n_buffers, n_children;
  const void** buffers;
  ArrowArray **children, *dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};

struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema*);
  int (*get_next)(ArrowArrayStream*, ArrowArray*);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};

template <class Structure>
struct Released : Structure {
  Released() : Structure{} {}
  Released(const Released&) = delete;
  Released& operator=(const Released&) = delete;
  ~Released() {
    if (this->release != nullptr) this->release(this);
  }
};

// `row` counts from the array's own start, here and below.
template <class Value>
Value element(const ArrowArray& array, std::int64_t row, int buffer = 1) {
  Value value;
  std::memcpy(&value, static_cast<const std::byte*>(array.buffers[buffer]) + (array.offset + row) * sizeof value,
              sizeof value);
  return value;
}

bool bit(const ArrowArray& array, std::int64_t row, int buffer) {
  const std::int64_t at = array.offset + row;
  return (static_cast<const std::uint8_t*>(array.buffers[buffer])[at / 8] >> at % 8 & 1) != 0;
}

bool is_valid(const ArrowArray& array, std::int64_t row) {
  return array.n_buffers > 0 && (array.buffers[0] == nullptr || bit(array, row, 0));
}

std::int64_t integer(char format, const ArrowArray& array, std::int64_t row) {
  switch (format) {
    case 'c':
      return element<std::int8_t>(array, row);
    case 'C':
      return element<std::uint8_t>(array, row);
    case 's':
      return element<std::int16_t>(array, row);
    case 'S':
      return element<std::uint16_t>(array, row);
    case 'i':
      return element<std::int32_t>(array, row);
    case 'I':
      return element<std::uint32_t>(array, row);
    default:
      return element<std::int64_t>(array, row);
  }
}

template <class Offset>
std::string_view string_at(const ArrowArray& array, std::int64_t row) {
  const auto* bytes = static_cast<const char*>(array.buffers[2]);
  return {bytes + element<Offset>(array, row), bytes + element<Offset>(array, row + 1)};
}

// A short string lies in its view, after its length.
std::string_view viewed_string_at(const ArrowArray& array, std::int64_t row) {
  struct View {
    std::int32_t length, prefix, buffer, offset;
  };
  constexpr int kLongestInline = 12;
  const View view = element<View>(array, row);
  const char* first =
      view.length <= kLongestInline
          ? static_cast<const char*>(array.buffers[1]) + (array.offset + row) * sizeof(View) + sizeof view.length
          : static_cast<const char*>(array.buffers[2 + view.buffer]) + view.offset;
  return {first, first + view.length};
}

std::int64_t units_per_second(char unit) {
  return unit == 's' ? 1 : unit == 'm' ? 1000 : unit == 'u' ? 1'000'000 : 1'000'000'000;
}

using CellReader = std::function<void(const ArrowArray&, std::int64_t row, ColumnWriter&)>;

// As ISO 8601, by the zone's own clock and with its offset.
CellReader timestamp_reader(std::string_view format, const Columns::UtcOffset& utc_offset) {
  constexpr std::int64_t kQuarterHour = 900, kDay = 86'400;
  const bool counts_days = format == "tdD";
  return [=, units = counts_days ? 1 : units_per_second(format[2]),
          zone = std::string(format[1] == 's' ? format.substr(4) : ""),
          offsets = std::map<std::int64_t, std::int64_t>()](const ArrowArray& array, std::int64_t row,
                                                            ColumnWriter& column) mutable {
    const std::int64_t value =
        counts_days ? element<std::int32_t>(array, row) * kDay : element<std::int64_t>(array, row);
    const std::int64_t part = (value % units + units) % units, seconds = value / units - (value % units < 0 ? 1 : 0);
    std::int64_t offset = 0;
    if (!zone.empty()) {
      if (!offsets.contains(seconds / kQuarterHour)) offsets[seconds / kQuarterHour] = utc_offset(zone, seconds);
      offset = offsets[seconds / kQuarterHour];
    }
    std::string text = fmt::format("{:%Y-%m-%dT%H:%M:%S}", fmt::gmtime(static_cast<std::time_t>(seconds + offset)));
    if (part > 0) text += fmt::format(".{:09}", part * (1'000'000'000 / units));
    if (!zone.empty())
      text += fmt::format("{}{:02}:{:02}", offset < 0 ? '-' : '+', std::abs(offset) / 3600, std::abs(offset) / 60 % 60);
    column.add_time(text);
  };
}

bool holds_times(const ArrowSchema& schema) {
  const std::string_view format = schema.dictionary != nullptr ? schema.dictionary->format : schema.format;
  return format.starts_with("ts") || format.starts_with("td");
}

CellReader cell_reader(const ArrowSchema& schema, const std::string& name, const Columns::UtcOffset& utc_offset);

// For cells that are not null.
CellReader value_reader(const ArrowSchema& schema, const std::string& name, const Columns::UtcOffset& utc_offset) {
  const std::string_view format = schema.format;
  const auto numbers = [](auto read) -> CellReader {
    return [read](const ArrowArray& array, std::int64_t row, ColumnWriter& column) {
      column.add_number(static_cast<double>(read(array, row)));
    };
  };
  const auto texts = [](auto read) -> CellReader {
    return
        [read](const ArrowArray& array, std::int64_t row, ColumnWriter& column) { column.add_text(read(array, row)); };
  };
  if (schema.dictionary != nullptr) {
    return [format, entry = cell_reader(*schema.dictionary, name, utc_offset)](const ArrowArray& array,
                                                                               std::int64_t row, ColumnWriter& column) {
      entry(*array.dictionary, integer(format[0], array, row), column);
    };
  }
  if (holds_times(schema)) return timestamp_reader(format, utc_offset);
  if (format.starts_with("tD") || format.starts_with("tt")) {  // A duration or a time of day, in seconds.
    const char width = format == "tts" || format == "ttm" ? 'i' : 'l';
    return numbers([=](const auto&... cell) {
      return static_cast<double>(integer(width, cell...)) / static_cast<double>(units_per_second(format[2]));
    });
  }
  if (format.starts_with("d:") && (std::ranges::count(format, ',') == 1 || format.ends_with(",128"))) {
    const double scale = std::pow(10, std::stoi(std::string(format.substr(format.find(',') + 1))));
    return numbers([=](const auto&... cell) { return static_cast<double>(element<__int128>(cell...)) / scale; });
  }
  if (format == "g") return numbers([](const auto&... cell) { return element<double>(cell...); });
  if (format == "f") return numbers([](const auto&... cell) { return element<float>(cell...); });
  if (format == "e") return numbers([](const auto&... cell) { return widen_half(element<std::uint16_t>(cell...)); });
  if (format == "L") return numbers([](const auto&... cell) { return element<std::uint64_t>(cell...); });
  if (is_listed("|c|C|s|S|i|I|l|", format))
    return numbers([=](const auto&... cell) { return integer(format[0], cell...); });
  if (format == "b") return texts([](const auto&... cell) { return bit(cell..., 1) ? "TRUE" : "FALSE"; });
  if (format == "u") return texts(string_at<std::int32_t>);
  if (format == "U") return texts(string_at<std::int64_t>);
  if (format == "vu") return texts(viewed_string_at);
  if (format == "n") return texts([](const auto&...) { return ""; });
  throw InputError(
      fmt::format("column {} has the Arrow type {}, and only numbers, text, booleans and times can be used",
                  quote(name), quote(format)));
}

CellReader cell_reader(const ArrowSchema& schema, const std::string& name, const Columns::UtcOffset& utc_offset) {
  return [value = value_reader(schema, name, utc_offset), times = holds_times(schema),
          is_null = schema.format[0] == 'n'](const ArrowArray& array, std::int64_t row, ColumnWriter& column) {
    if (!is_null && is_valid(array, row)) return value(array, row, column);
    times ? column.add_time("") : column.add_text("");
  };
}

}  // namespace

void Columns::add_stream(const std::string& name, void* stream, const UtcOffset& utc_offset) {
  auto* source = static_cast<ArrowArrayStream*>(stream);
  const auto check = [&](int status) {
    if (status == 0) return;
    const char* cause = source->get_last_error(source);
    throw InputError(fmt::format("the Arrow stream failed: {}", cause != nullptr ? cause : std::strerror(status)));
  };
  Released<ArrowSchema> schema;
  check(source->get_schema(source, &schema));
  const bool is_table = std::string_view(schema.format) == "+s";
  std::deque<ColumnWriter> writers;
  std::vector<CellReader> readers;
  for (std::int64_t i = 0; i < (is_table ? schema.n_children : 1); ++i) {
    const ArrowSchema& field = is_table ? *schema.children[i] : schema;
    writers.emplace_back(is_table && field.name != nullptr ? field.name : name, classifier_);
    readers.push_back(cell_reader(field, writers.back().name(), utc_offset));
  }
  while (true) {
    Released<ArrowArray> batch;
    check(source->get_next(source, &batch));
    if (batch.release == nullptr) break;
    for (std::size_t i = 0; i < readers.size(); ++i) {
      for (std::int64_t row = 0; row < batch.length; ++row) {
        readers[i](is_table ? *batch.children[i] : batch, (is_table ? batch.offset : 0) + row, writers[i]);
      }
    }
  }
  for (ColumnWriter& writer : writers) columns_.push_back(std::move(writer).finish());
}

}  // namespace mlptrain::python
