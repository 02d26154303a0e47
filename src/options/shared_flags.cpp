#include "options/shared_flags.hpp"

#include <utility>

namespace mlptrain {
namespace {

constexpr int kMaxThreads = 4096;

template <class Enum>
ValueType<Enum> named_value(Enum (*parse)(std::string_view)) {
  return {ValueKind::kText, parse, [](const Enum& value) { return std::string(name_of(value)); }};
}

}  // namespace

void add_read_flags(Flags& flags, ReadOptions& options) {
  add_flags(
      flags, "Reading the file",
      {flag("delimiter", "CHAR", "What separates the cells: a character, tab or space", options.delimiter, text_value())
           .default_is("found from the file"),
       flag("decimal", "CHAR", "The decimal mark: . or ,", options.decimal, text_value())
           .default_is("found from the file"),
       flag("header-row", "LINE", "The line that names the columns, from 1; 0 if there is none", options.header_row,
            whole_number<std::int64_t>(0))
           .default_is("found from the file"),
       flag("names", "A,B", "Names for all columns, where the file has none or unusable ones", options.names,
            text_value())
           .new_since_first_release(),
       flag("na", "A,B", "Further cell values that mean \"missing\"", options.na, text_value()),
       flag("encoding", "NAME", "The file's encoding, as iconv names it", options.encoding, text_value())
           .default_is("UTF-8; for predict and eval, that of the training file"),
       switch_flag("strict", "Refuse missing cells instead of filling them or dropping their rows", options.strict)});
}

Flag data_flag(std::vector<std::string>& paths) {
  return paths_flag("data", "CSV or TSV files, gzipped or not, or folders of them; - is standard input", paths)
      .required();
}

void add_key_flags(Flags& flags, KeyOptions& options) {
  Flags own = {
      flag("group", "COLUMN",
           "Rows with one value here are one machine or session: never split, and with a history of their own",
           options.group, text_value()),
      switch_flag("group-by-file", "Each file is a group", options.group_by_file),
      flag("time", "COLUMN", "What orders the rows: a column; DATE,TIME for two; or none", options.time, text_value())
          .last_use_wins()
          .default_is("the timestamp that is found, else the file's order"),
      flag("date-order", "ORDER", "dmy or mdy, for a date such as 01/02/2023", options.date_order,
           or_unset(one_of<DateOrder>({kDateOrderNames.begin(), kDateOrderNames.end()}), DateOrder::kUnknown))
          .default_is("found from the file")};
  own[0].rival = "group-by-file";
  own[1].rival = "group";
  for (Flag& each : own) each.is_new = true;
  add_flags(flags, "Sessions and time", std::move(own));
}

void add_device_flags(Flags& flags, ComputeOptions& options) {
  add_flags(flags, "Device",
            {flag("device", "NAME", "auto, cpu, cuda or cuda:N; auto takes the GPU with most free memory",
                  options.device, text_value()),
             flag("threads", "N", "The most CPU threads to keep busy", options.threads,
                  or_unset(whole_number<int>(1, kMaxThreads), 0))
                 .default_is("OMP_NUM_THREADS, else the CPUs this process may use, one fewer when above two")});
}

void add_compute_flags(Flags& flags, ComputeOptions& options) {
  add_device_flags(flags, options);
  add_flags(flags, "Device",
            {flag("engine", "NAME", "auto, fused, cublas, cpu or reference; auto is the fastest that fits",
                  options.engine, named_value(parse_engine)),
             flag("precision", "NAME", "auto, mixed, tf32 or fp32; auto is mixed on fused and fp32 elsewhere",
                  options.precision, named_value(parse_precision))});
}

Flags model_use_flags(ModelUseOptions& options, Flags own) {
  Flags flags = {flag("model", "RUN", "A run folder, or its model.safetensors", options.model, path_value()).required(),
                 data_flag(options.data.paths)};
  add_flags(flags, "Options", std::move(own));
  add_key_flags(flags, options.data.keys);
  add_read_flags(flags, options.data.read);
  add_device_flags(flags, options.compute);
  return flags;
}

}  // namespace mlptrain
