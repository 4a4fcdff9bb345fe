#include <cusparse.h>

#include <memory>
#include <mutex>
#include <type_traits>
#include <vector>

#include "primitives/for_each.h"
#include "primitives/library_product.h"
#include "runtime/error.h"

namespace gpugraph {
namespace {

void check(cusparseStatus_t status) {
  if (status == CUSPARSE_STATUS_SUCCESS) return;
  if (status == CUSPARSE_STATUS_ALLOC_FAILED) CUDA_CHECK(cudaErrorMemoryAllocation);
  if (status == CUSPARSE_STATUS_ARCH_MISMATCH || status == CUSPARSE_STATUS_NOT_SUPPORTED)
    throw Error(sqlstate::unsupported, "cuSPARSE cannot do this product on this GPU: %s",
                cusparseGetErrorString(status))
        .with_hint("Set gpugraph.device to cpu.");
  backend::synchronize();  // notices a lost device
  throw Error(sqlstate::engine_failure, "cuSPARSE failed: %s", cusparseGetErrorString(status));
}

// Borrows a handle, since one is slow to make.
class Handle {
 public:
  Handle() {
    std::lock_guard<std::mutex> guard(mutex_);
    if (spare_.empty()) {
      spare_.reserve(++made_);  // so that giving it back cannot fail
      check(cusparseCreate(&handle_));
    } else {
      handle_ = spare_.back();
      spare_.pop_back();
    }
  }
  ~Handle() {
    std::lock_guard<std::mutex> guard(mutex_);
    spare_.push_back(handle_);
  }
  Handle(const Handle &) = delete;
  Handle &operator=(const Handle &) = delete;

  cusparseHandle_t on_stream() const {
    check(cusparseSetStream(handle_, backend::stream()));
    return handle_;
  }

 private:
  static inline std::mutex mutex_;
  static inline std::vector<cusparseHandle_t> spare_;
  static inline size_t made_ = 0;

  cusparseHandle_t handle_ = nullptr;
};

struct Destroy {
  void operator()(cusparseSpMatDescr_t descriptor) const { cusparseDestroySpMat(descriptor); }
  void operator()(cusparseDnVecDescr_t descriptor) const { cusparseDestroyDnVec(descriptor); }
  void operator()(cusparseDnMatDescr_t descriptor) const { cusparseDestroyDnMat(descriptor); }
};

template <class Descriptor>
using Owned = std::unique_ptr<std::remove_pointer_t<Descriptor>, Destroy>;

template <class T>
constexpr cudaDataType data_type = std::is_same_v<T, double> ? CUDA_R_64F : CUDA_R_32F;
constexpr cusparseOperation_t as_is = CUSPARSE_OPERATION_NON_TRANSPOSE;

template <class T>
Owned<cusparseSpMatDescr_t> describe_sparse(const LibraryIndices &indices,
                                            const Array<T> &weights) {
  cusparseIndexType_t index_type = indices.wide ? CUSPARSE_INDEX_64I : CUSPARSE_INDEX_32I;
  cusparseSpMatDescr_t descriptor;
  check(cusparseCreateCsr(&descriptor, indices.size, indices.size, indices.entry_count,
                          indices.offsets.data(), indices.targets.data(), weights.data(),
                          index_type, index_type, CUSPARSE_INDEX_BASE_ZERO, data_type<T>));
  return Owned<cusparseSpMatDescr_t>(descriptor);
}

template <class T>
Owned<cusparseDnVecDescr_t> describe_vector(const Array<T> &items) {
  cusparseDnVecDescr_t descriptor;
  check(cusparseCreateDnVec(&descriptor, items.size(), items.data(), data_type<T>));
  return Owned<cusparseDnVecDescr_t>(descriptor);
}

template <class T>
Owned<cusparseDnMatDescr_t> describe_rows(const Array<T> &items, int64_t width) {
  cusparseDnMatDescr_t descriptor;
  check(cusparseCreateDnMat(&descriptor, items.size() / width, width, width, items.data(),
                            data_type<T>, CUSPARSE_ORDER_ROW));
  return Owned<cusparseDnMatDescr_t>(descriptor);
}

// SpMV and SpMM take the same arguments, and both are first asked for the size of their scratch.
template <class T, class Size, class Run, class Dense, class Algorithm>
void multiply(Size size, Run run, cusparseSpMatDescr_t a, const Dense &x, const Dense &y,
              Algorithm algorithm) {
  const T one = 1, zero = 0;
  Handle handle;
  size_t bytes = 0;
  check(size(handle.on_stream(), as_is, &one, a, x.get(), &zero, y.get(), data_type<T>, algorithm,
             &bytes));
  Array<char> scratch(greater<int64_t>(bytes, 1));
  check(run(handle.on_stream(), as_is, &one, a, x.get(), &zero, y.get(), data_type<T>, algorithm,
            scratch.data()));
}

template <class To, class From>
Array<uint8_t> bytes_as(const Array<From> &items) {
  return tabulate<To>(items.size(), [=] DEVICE(int64_t i) { return static_cast<To>(items[i]); })
      .template as<uint8_t>();
}

}  // namespace

LibraryIndices library_indices(const Array<Offset> &offsets, const Array<Node> &targets) {
  bool wide = targets.size() > INT32_MAX;
  return {wide, offsets.size() - 1, targets.size(),
          wide ? offsets.as<uint8_t>() : bytes_as<int32_t>(offsets),
          wide ? bytes_as<int64_t>(targets) : targets.as<uint8_t>()};
}

template <class T>
Array<T> library_product(const LibraryIndices &indices, const Array<T> &weights,
                         const Array<T> &dense, int64_t width) {
  // The library scales the old result by zero, which need not clear a NaN.
  Array<T> result = zeros<T>(dense.size());
  auto sparse = describe_sparse(indices, weights);
  if (width == 1) {
    multiply<T>(cusparseSpMV_bufferSize, cusparseSpMV, sparse.get(), describe_vector(dense),
                describe_vector(result), CUSPARSE_SPMV_CSR_ALG2);
  } else {
    // SpMM has one more argument, the operation on the dense side.
    auto size = [](cusparseHandle_t handle, auto... rest) {
      return cusparseSpMM_bufferSize(handle, as_is, rest...);
    };
    auto run = [](cusparseHandle_t handle, auto... rest) {
      return cusparseSpMM(handle, as_is, rest...);
    };
    multiply<T>(size, run, sparse.get(), describe_rows(dense, width), describe_rows(result, width),
                CUSPARSE_SPMM_CSR_ALG2);
  }
  return result;
}

template Array<float> library_product(const LibraryIndices &, const Array<float> &,
                                      const Array<float> &, int64_t);
template Array<double> library_product(const LibraryIndices &, const Array<double> &,
                                       const Array<double> &, int64_t);

}  // namespace gpugraph
