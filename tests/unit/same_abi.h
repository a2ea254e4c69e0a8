// Compares a function type of Convoy's own declaring with that in a vendor's header.
#pragma once

#include <type_traits>

namespace convoy::gpu {

// Enumerations travel as ints, and a void pointer may stand for any.
template <class Ours, class Theirs>
constexpr bool travels_alike() {
  if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    using Target = std::remove_cv_t<std::remove_pointer_t<Ours>>;
    if constexpr (std::is_void_v<Target>) {
      return true;
    } else {
      // A later version of a struct may be longer.
      constexpr size_t kTheirs = sizeof(std::remove_pointer_t<Theirs>);
      return std::is_class_v<Target> ? sizeof(Target) <= kTheirs : sizeof(Target) == kTheirs;
    }
  } else {
    return sizeof(Ours) == sizeof(Theirs) && std::is_class_v<Ours> == std::is_class_v<Theirs> &&
           std::is_pointer_v<Ours> == std::is_pointer_v<Theirs>;
  }
}

template <class Result, class... Ours, class TheirResult, class... Theirs>
constexpr bool same_abi(Result (* /*ours*/)(Ours...), TheirResult (* /*theirs*/)(Theirs...)) {
  return travels_alike<Result, TheirResult>() && (travels_alike<Ours, Theirs>() && ...);
}

}  // namespace convoy::gpu
