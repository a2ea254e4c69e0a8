#pragma once

#include <mpi.h>

#include <memory>
#include <mutex>
#include <optional>

#include "gpu/discovery/host_ranges.h"
#include "gpu/memory/layout.h"
#include "mpi/datatype/flatten.h"
#include "mpi/datatype/reduction.h"
#include "mpi/pmpi/handle_cache.h"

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
  // MPI_Type_free
  static int free(MPI_Datatype* handle);
  // For the types that a session has used before the ops were tried.
  static void notice_faulty_ops();

  MPI_Datatype handle() const { return handle_; }
  uint64_t size() const { return size_; }
  int64_t extent() const { return extent_; }
  // What one element's data covers.
  const gpu::Span& span() const { return span_; }
  // A predefined type without padding.
  bool plain() const { return plain_; }
  bool is_half() const { return half_; }
  // Whether MPI reduces it as it should with every predefined op.
  bool is_ordinary() const { return ordinary_.load(std::memory_order_relaxed); }
  const std::optional<Element>& element() const { return element_; }

  // The start of `count` elements. The first use of a derived type flattens it.
  gpu::Operand operand(const void* base, uint64_t count) const;

  bool may_span_allocations() const;
  const Signature& signature() const;
  // The one predefined type that it is made of, or null.
  const Datatype* basic() const;
  // Whether every receiver can take its bare bytes. MPICH cuts those up anywhere, and then cannot
  // put half a number into a type with gaps.
  bool may_be_sent_packed() const;

  // For a pending receive, which may need its layout. MPI_Type_free is put off meanwhile.
  void hold() const {
    if (!plain_) uses_ += kHold;
  }
  void let_go() const {
    if (!plain_) let_go_of_derived();
  }

  // Once MPI has been seen to take it.
  mutable std::atomic<bool> is_committed = false;

 private:
  Datatype(MPI_Datatype handle, int combiner);
  // Never asks MPI.
  static const Datatype* known(MPI_Datatype handle);
  static const Datatype* look_up(MPI_Datatype handle);
  const gpu::Layout& layout() const;
  void let_go_of_derived() const;
  static int forget(MPI_Datatype handle, int key, void* attribute, void* extra);

  static HandleCache<MPI_Datatype, const Datatype> cache_;

  // The holds are above, and below are the frees that wait for them. MPI_Type_get_contents may give
  // a program several references with one handle.
  static constexpr uint64_t kHold = uint64_t{1} << 32U;
  mutable std::atomic<uint64_t> uses_ = 0;
  MPI_Datatype handle_;
  uint64_t size_ = 0;
  int64_t extent_ = 0;
  gpu::Span span_;
  bool plain_ = false;
  bool half_ = false;
  mutable std::atomic<bool> ordinary_ = true;
  std::optional<Element> element_;
  mutable std::once_flag signed_;
  mutable Signature signature_;
  mutable std::once_flag traced_;
  mutable const Datatype* basic_ = nullptr;
  mutable std::once_flag flattened_;
  mutable std::shared_ptr<const gpu::Layout> layout_;
};

// For the paths that only pass calls on. A no is always safe, and a type that is not cached gets
// one. A derived type may reach from its base into any memory, and so may its second element.
__attribute__((always_inline)) inline bool is_plainly_on_host(const void* base,
                                                              const Datatype* type) {
  if (type == nullptr) return false;
  if (__builtin_expect(type->plain(), true)) return gpu::HostRanges::hold(base);
  const gpu::Span reach = type->span().repeated(2, type->extent());
  return gpu::HostRanges::hold_both(displace(base, reach.begin), displace(base, reach.end));
}
__attribute__((always_inline)) inline bool is_plainly_on_host(const void* base, MPI_Datatype type) {
  return is_plainly_on_host(base, Datatype::cached(type));
}

}  // namespace convoy::mpi
