#pragma once

#include <mpi.h>

#include <memory>
#include <mutex>
#include <optional>

#include "gpu/layout.h"
#include "mpi/flatten.h"
#include "mpi/handle_cache.h"
#include "mpi/reduction.h"

namespace convoy::mpi {

// What Convoy knows about a datatype. It lives as long as the handle.
class Datatype {
 public:
  // Null for a null handle.
  static const Datatype* of(MPI_Datatype handle) {
    const Datatype* known = cache_.find(handle);
    return known != nullptr ? known : look_up(handle);
  }

  static const Datatype* cached(MPI_Datatype handle) { return cache_.find(handle); }

  uint64_t size() const { return size_; }
  int64_t extent() const { return extent_; }
  // What one element's data covers.
  const gpu::Span& span() const { return span_; }
  // A predefined type without padding.
  bool plain() const { return plain_; }
  bool is_half() const { return half_; }
  const std::optional<Element>& element() const { return element_; }

  // The start of `count` elements. The first use of a derived type flattens it.
  gpu::Operand operand(const void* base, uint64_t count) const;

  const Signature& signature() const;

 private:
  explicit Datatype(MPI_Datatype handle);
  static const Datatype* look_up(MPI_Datatype handle);
  static int forget(MPI_Datatype handle, int key, void* attribute, void* extra);

  static inline HandleCache<MPI_Datatype, const Datatype> cache_;

  MPI_Datatype handle_;
  uint64_t size_ = 0;
  int64_t extent_ = 0;
  gpu::Span span_;
  bool plain_ = false;
  bool half_ = false;
  std::optional<Element> element_;
  mutable std::once_flag signed_;
  mutable Signature signature_;
  mutable std::once_flag flattened_;
  mutable std::shared_ptr<const gpu::Layout> layout_;
};

}  // namespace convoy::mpi
