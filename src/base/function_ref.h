#pragma once

namespace convoy {

// A std::function that only refers to its target, and so never allocates.
template <class Signature>
class FunctionRef;

template <class Result, class... Arguments>
class FunctionRef<Result(Arguments...)> {
 public:
  template <class Function>
  FunctionRef(const Function& function)  // NOLINT(google-explicit-constructor)
      : target_(&function), call_([](const void* target, Arguments... arguments) -> Result {
          return (*static_cast<const Function*>(target))(arguments...);
        }) {}

  Result operator()(Arguments... arguments) const { return call_(target_, arguments...); }

 private:
  const void* target_;
  Result (*call_)(const void*, Arguments...);
};

}  // namespace convoy
