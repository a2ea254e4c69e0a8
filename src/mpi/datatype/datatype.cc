#include "mpi/datatype/datatype.h"

#include <unordered_map>

#include "base/immortal.h"
#include "mpi/datatype/extensions.h"
#include "mpi/datatype/faulty_ops.h"
#include "mpi/datatype/flatten.h"
#include "mpi/pmpi/being_freed.h"
#include "mpi/pmpi/real.h"

namespace convoy::mpi {
namespace {

struct TypeRegistry {
  std::mutex mutex;  // threads may meet a new type at the same time
  int key = MPI_KEYVAL_INVALID;
  std::mutex listing;  // apart, since MPI may hold a lock of its own while it calls forget()
  std::unordered_map<MPI_Datatype, const Datatype*> all;
};

using DoomedType = BeingFreed<MPI_Datatype, Datatype>;
thread_local DoomedType* doomed_types = nullptr;

}  // namespace

HandleCache<MPI_Datatype, const Datatype> Datatype::cache_;

Datatype::Datatype(MPI_Datatype handle, int combiner) : handle_(handle) {
  const Measures measures = measure(handle);
  size_ = measures.size;
  extent_ = measures.extent;
  span_ = measures.span;
  const bool basic = is_predefined(combiner) || Extensions::half_of(handle);
  plain_ = basic && static_cast<int64_t>(size_) == extent_;
  if (basic) element_ = element_of(handle, combiner, static_cast<int64_t>(size_));
  half_ = element_ && (element_->type == gpu::Type::f16 || element_->type == gpu::Type::bf16);
  ordinary_ = !half_ && !(basic && has_faulty_ops(handle));
  is_committed = basic;
}

void Datatype::notice_faulty_ops() {
  auto& registry = immortal<TypeRegistry>();
  const std::lock_guard lock(registry.listing);
  for (const auto& [handle, type] : registry.all) {
    if (has_faulty_ops(handle)) type->ordinary_ = false;
  }
}

const Datatype* Datatype::known(MPI_Datatype handle) {
  if (const Datatype* type = cached(handle)) return type;
  auto& registry = immortal<TypeRegistry>();
  const std::lock_guard lock(registry.listing);
  const auto found = registry.all.find(handle);
  return found == registry.all.end() ? nullptr : found->second;
}

__attribute__((noinline)) const Datatype* Datatype::look_up(MPI_Datatype handle) {
  if (handle == MPI_DATATYPE_NULL || handle == MPI_Datatype{}) return nullptr;
  if (auto* doomed = DoomedType::find(doomed_types, handle)) {
    // Open MPI has forgotten by now how the type was made.
    if (!doomed->state) doomed->state.reset(new Datatype(handle, MPI_COMBINER_STRUCT));
    return doomed->state.get();
  }
  auto& registry = immortal<TypeRegistry>();
  const std::lock_guard lock(registry.mutex);
  if (registry.key == MPI_KEYVAL_INVALID) {
    check(PMPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, forget, &registry.key, nullptr),
          "MPI_Type_create_keyval");
  }
  const Datatype* type = known(handle);
  if (type == nullptr) {
    std::unique_ptr<Datatype> made(new Datatype(handle, combiner_of(handle)));
    check(PMPI_Type_set_attr(handle, registry.key, made.get()), "MPI_Type_set_attr");
    const std::lock_guard listing(registry.listing);
    type = registry.all[handle] = made.release();
  }
  cache_.offer(handle, type);
  return type;
}

__attribute__((noinline)) void Datatype::let_go_of_derived() const {
  uint64_t uses = uses_;
  while (!uses_.compare_exchange_weak(uses, uses < 2 * kHold ? 0 : uses - kHold)) {
  }
  // The last of these ends this object.
  const MPI_Datatype own = handle_;
  for (uint64_t frees = uses < 2 * kHold ? uses - kHold : 0; frees > 0; --frees) {
    MPI_Datatype handle = own;
    free(&handle);
  }
}

int Datatype::free(MPI_Datatype* handle) {
  if (const Datatype* type = handle != nullptr ? known(*handle) : nullptr) {
    for (uint64_t uses = type->uses_; uses >= kHold && !type->element_;) {
      if (!type->uses_.compare_exchange_weak(uses, uses + 1)) continue;
      *handle = MPI_DATATYPE_NULL;
      return MPI_SUCCESS;
    }
  }
  const DoomedType scope(doomed_types, handle == nullptr ? MPI_DATATYPE_NULL : *handle);
  return real<shim::kType_free>(handle);
}

int Datatype::forget(MPI_Datatype /*handle*/, int /*key*/, void* attribute, void* /*extra*/) {
  std::unique_ptr<Datatype> type(static_cast<Datatype*>(attribute));
  cache_.forget(type->handle_, type.get());
  {
    auto& registry = immortal<TypeRegistry>();
    const std::lock_guard lock(registry.listing);
    registry.all.erase(type->handle_);
  }
  if (auto* doomed = DoomedType::find(doomed_types, type->handle_)) {
    doomed->state = std::move(type);
  }
  return MPI_SUCCESS;
}

gpu::Operand Datatype::operand(const void* base, uint64_t count) const {
  if (plain_ || count * size_ == 0) return {displace(base, 0)};
  return layout().operand(base, count * size_);
}

const gpu::Layout& Datatype::layout() const {
  std::call_once(flattened_, [this] { layout_ = flatten(handle_); });
  return *layout_;
}

bool Datatype::may_span_allocations() const {
  return gpu::has_wide_gaps(span_, size_) && layout().may_span_allocations();
}

bool Datatype::may_be_sent_packed() const {
#ifdef OPEN_MPI
  return true;
#else
  return plain_ || signature().grain <= sizeof(uint64_t);
#endif
}

const Datatype* Datatype::basic() const {
  std::call_once(traced_, [this] { basic_ = of(basic_type_of(handle_)); });
  return basic_;
}

const Signature& Datatype::signature() const {
  std::call_once(signed_, [this] { signature_ = signature_of(handle_); });
  return signature_;
}

}  // namespace convoy::mpi
