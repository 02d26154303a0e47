#include "table/workers.hpp"

#include <algorithm>
#include <exception>
#include <vector>

#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

constexpr int kMaxThreads = 16;  // One thread reads the file, and cannot feed more.
constexpr std::int64_t kMinCellsToShare = 1 << 16;

}  // namespace

Workers::Workers(int threads) : threads_(std::clamp(threads, 1, kMaxThreads)) {}

Workers::Workers(int threads, std::int64_t cells) : Workers(cells < kMinCellsToShare ? 1 : threads) {}

void Workers::for_each(std::size_t count, const std::function<void(std::size_t)>& task) {
  if (before_loading_stage) before_loading_stage();
  if (!pool_ && threads_ > 1 && count > 1) {
    try {
      pool_ = std::make_unique<ThreadPool>(threads_);
    } catch (const Error&) {
      threads_ = 1;  // Without more threads the work is slower, but its result is the same.
    }
  }
  if (!pool_) {
    for (std::size_t index = 0; index < count; ++index) task(index);
    return;
  }
  std::vector<std::exception_ptr> errors(count);
  pool_->run(static_cast<int>(count), [&](int index, int /*thread*/) {
    try {
      task(index);
    } catch (...) {
      errors[index] = std::current_exception();
    }
  });
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace mlptrain
