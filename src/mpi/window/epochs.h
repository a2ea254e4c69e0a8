#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace convoy::mpi {

// The epochs that one rank has open on a window. For any thread.
class Epochs {
 public:
  // Of access to one target.
  struct Epoch {
    enum class Kind : uint8_t { fence, start, lock };

    Kind kind;
    uint64_t count = 0;  // of this rank's fences, or of its starts with that target
    bool is_exclusive = false;
    bool is_unchecked = false;  // the program has promised that there is nothing to wait for
    std::mutex entering{};
    bool is_entered = false;  // the target is known to allow access
  };
  using Open = std::map<int, std::shared_ptr<Epoch>>;  // by target

  // If it `is_strict`, a call out of order throws an MpiError. Otherwise MPI is the judge of that.
  explicit Epochs(bool is_strict) : is_strict_(is_strict) {}

  void fence(bool is_last);
  void start(const std::vector<int>& targets, bool is_unchecked);
  void lock(int target, bool is_exclusive, bool is_unchecked);
  void lock_all(bool is_unchecked);
  // These three return the epochs that they end.
  Open complete();
  Open unlock(int target);
  Open unlock_all();

  // Null if there is none.
  std::shared_ptr<Epoch> of(int target);
  // For a flush, of any target or of that one.
  void require_lock(std::optional<int> target);
  void require_none();

  void post(std::vector<int> origins);
  std::vector<int> posted();
  void end_exposure();

 private:
  enum class Mode : uint8_t { none, started, locked, all_locked };

  void require(bool holds, const char* rule) const;
  void begin(Mode mode);
  Open end(Mode mode, const char* rule);

  const bool is_strict_;
  std::mutex mutex_;
  Mode mode_ = Mode::none;
  bool is_after_fence_ = false;
  bool all_are_unchecked_ = false;
  uint64_t fences_ = 0;
  std::map<int, uint64_t> starts_;
  Open open_;
  std::optional<std::vector<int>> posted_;
};

}  // namespace convoy::mpi
