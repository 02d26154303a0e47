#pragma once

#include <cuda_runtime.h>

#include <limits>
#include <numeric>

namespace cub {

template <class T, int Threads>
class BlockReduce {
 public:
  struct TempStorage {
    T terms[Threads];
  };

  explicit BlockReduce(TempStorage& storage) : terms_(storage.terms) {}

  // As in CUB, only thread 0 gets the sum.
  T Sum(T term) {
    terms_[threadIdx.x] = term;
    __syncthreads();
    return threadIdx.x == 0 ? std::accumulate(terms_, terms_ + Threads, T{}) : std::numeric_limits<T>::quiet_NaN();
  }

 private:
  T* terms_;
};

}  // namespace cub
