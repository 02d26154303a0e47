// The extension module mlptrain._core. python/mlptrain/_core.pyi describes it.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <memory>

#include "core/setting.hpp"
#include "core/text.hpp"
#include "export/export.hpp"
#include "mlptrain/error.hpp"
#include "python/fitted.hpp"

namespace mlptrain::python {
namespace {

namespace nb = nanobind;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

nb::object to_array(std::vector<double> values, std::size_t columns) {
  auto owned = std::make_unique<std::vector<double>>(std::move(values));
  double* first = owned->data();
  const std::size_t rows = owned->size() / columns;
  const nb::capsule owner(owned.release(),
                          [](void* vector) noexcept { delete static_cast<std::vector<double>*>(vector); });
  return nb::cast(nb::ndarray<nb::numpy, double>(first, {rows, columns}, owner));
}

// Python notices Ctrl-C whenever it runs, and so within these calls. `object` must outlive the result.
Listener listener_of(nb::handle object) {
  return {[object](const std::string& stage, double share_done) {
            const nb::gil_scoped_acquire gil;
            object.attr("progress")(stage, share_done);
          },
          [object](const std::string& text) {
            const nb::gil_scoped_acquire gil;
            object.attr("warning")(printable(text));
          }};
}

void bind_columns(nb::module_& module) {
  nb::class_<Columns>(module, "Columns")
      .def(nb::init<>())
      .def(
          "add_array",
          [](Columns& columns, std::string name, std::uintptr_t address, std::size_t rows, std::ptrdiff_t stride,
             char type) {
            // NOLINTNEXTLINE(performance-no-int-to-ptr): NumPy gives an array's address as a number.
            columns.add_array(std::move(name), reinterpret_cast<const std::byte*>(address), rows, stride, type);
          },
          WithoutGil())
      .def("add_texts", &Columns::add_texts, WithoutGil())
      .def("add_stream",
           [](Columns& columns, const std::string& name, const nb::capsule& capsule,
              const Columns::UtcOffset& utc_offset) {
             void* stream = PyCapsule_GetPointer(capsule.ptr(), "arrow_array_stream");
             if (stream == nullptr) throw nb::python_error();
             const nb::gil_scoped_release released;
             columns.add_stream(name, stream, utc_offset);
           })
      .def("rename", &Columns::rename)
      .def_prop_ro("names", &Columns::names);
}

void bind_fitted(nb::module_& module) {
  nb::class_<Fitted>(module, "Fitted")
      .def("__getstate__",
           [](const Fitted& fitted) {
             const std::string bytes = encode_model(fitted.model);
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def("__setstate__",
           [](Fitted& fitted, const nb::bytes& bytes) {
             new (&fitted) Fitted{decode_model({bytes.c_str(), bytes.size()}, "the pickle")};
           })
      .def_ro("device", &Fitted::device)
      .def_ro("engine", &Fitted::engine)
      .def_ro("train_seconds", &Fitted::train_seconds)
      .def_prop_ro("network", [](const Fitted& fitted) { return fitted.model.describe(); })
      .def_prop_ro("targets", [](const Fitted& fitted) { return names_of(fitted.model.schema.targets); })
      .def_prop_ro("features",
                   [](const Fitted& fitted) {
                     std::vector<std::string> names;
                     for (const InputSource& source : fitted.model.schema.sources()) names.push_back(source.name);
                     return names;
                   })
      .def("losses",
           [](const Fitted& fitted) {
             std::vector<double> losses;
             for (const EpochRecord& epoch : fitted.history)
               losses.insert(losses.end(), {epoch.train_loss, epoch.val_loss});
             return to_array(std::move(losses), 2);
           })
      .def("predict",
           [](const Fitted& fitted, Columns& x, const std::string& groups, int threads, nb::handle listener) {
             Prediction prediction;
             {
               const nb::gil_scoped_release released;
               prediction = fitted.predict(x, groups, threads, listener_of(listener));
             }
             return to_array(std::move(prediction.values), fitted.model.outputs());
           })
      .def("predict_interval",
           [](const Fitted& fitted, Columns& x, const std::string& groups, int threads, nb::handle listener,
              double level) {
             Bounds bounds;
             {
               const nb::gil_scoped_release released;
               fitted.model.calibration.require(level);
               bounds =
                   fitted.model.calibration.bounds(fitted.predict(x, groups, threads, listener_of(listener)), level);
             }
             return std::pair(to_array(std::move(bounds.lower), fitted.model.outputs()),
                              to_array(std::move(bounds.upper), fitted.model.outputs()));
           })
      .def(
          "report",
          [](const Fitted& fitted, Columns* x, Columns* y, const std::string& groups,
             const std::filesystem::path& folder,
             nb::handle listener) { fitted.report(x, y, groups, folder, listener_of(listener)); },
          nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), WithoutGil())
      .def(
          "save", [](const Fitted& fitted, const std::filesystem::path& file) { save_model(fitted.model, file); },
          WithoutGil())
      .def(
          "export",
          [](const Fitted& fitted, const std::filesystem::path& file, bool named_inputs,
             std::optional<double> interval) {
            const Exported exported = export_model(fitted.model, file, {named_inputs, interval});
            return std::pair(exported.description, exported.warning);
          },
          nb::arg(), nb::arg(), nb::arg().none(), WithoutGil());
}

void bind(nb::module_& module) {
  setting_speller = spell_as_parameter;
  // The later of these are tried first.
  const nb::exception<Error> error(module, "Error", PyExc_RuntimeError);
  const nb::exception<DeviceError> device_error(module, "DeviceError", error);
  const nb::exception<DivergedError> diverged_error(module, "DivergedError", error);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const InputError& fault) {
      PyErr_SetString(PyExc_ValueError, fault.what());
    }
  });
  bind_columns(module);
  bind_fitted(module);
  for (const auto& [name, train] : {std::pair("fit", &fit_columns), {"tune", &tune_columns}}) {
    module.def(
        name,
        [call = train](Columns& x, Columns& y, const Parameters& parameters, nb::handle listener) {
          return call(x, y, parameters, listener_of(listener));
        },
        WithoutGil());
  }
  module.def("load", [](const std::filesystem::path& path) { return Fitted{load_model(path)}; }, WithoutGil());
}

}  // namespace
}  // namespace mlptrain::python

NB_MODULE(_core, module) { mlptrain::python::bind(module); }  // NOLINT(performance-unnecessary-value-param)
