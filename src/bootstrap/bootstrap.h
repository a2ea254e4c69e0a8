// The few collectives by which ranks agree while they set things up. MPI provides them, and in unit
// tests threads do.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/waiter.h"

namespace convoy {

enum class Fold : uint8_t { max, min, bit_or };

// Combined with Fold::max, it shows whether all ranks have one value.
struct Spread {
  int64_t most = 0;
  int64_t least = 0;  // its negative

  void set(uint64_t fingerprint) {
    most = static_cast<int64_t>(fingerprint >> 1U);
    least = -most;
  }
  bool differs() const { return most != -least; }
};

// Combined with Fold::max, it names the lowest rank that has an error. That one speaks for all.
struct FirstError {
  int64_t mark = 0;

  static FirstError of(int rank, bool has_error) { return {has_error ? INT64_MAX - rank : 0}; }
  bool exists() const { return mark != 0; }
  bool is(int own) const { return mark == INT64_MAX - own; }
  int rank() const { return static_cast<int>(INT64_MAX - mark); }
};

class Bootstrap {
 public:
  virtual ~Bootstrap() = default;

  int rank() const { return rank_; }
  int size() const { return size_; }
  Waiter& waiter() const { return waiter_; }
  virtual std::unique_ptr<Bootstrap> with(Waiter& other) const = 0;

  virtual void combine_words(Fold fold, int64_t* words, size_t count) const = 0;
  // For anything that is made of such words.
  template <class Words>
  void combine(Fold fold, Words& words) const {
    static_assert(std::is_trivially_copyable_v<Words> && sizeof words % sizeof(int64_t) == 0);
    combine_words(fold, reinterpret_cast<int64_t*>(&words), sizeof words / sizeof(int64_t));
  }

  bool all(bool holds) const { return !first_error(!holds).exists(); }
  // The text is empty where all is well. The first rank that has one tells the user.
  bool all_succeed(const std::string& error_text) const;
  // Here all get its words instead.
  std::string first_error_text(const std::string& error_text) const;

  template <class Value>
  std::vector<Value> gather(const Value& own) const {
    std::vector<Value> values(size_, own);
    gather_in_place(values.data(), sizeof own);
    return values;
  }
  std::vector<std::string> gather_strings(const std::string& own) const;

 protected:
  Bootstrap(int rank, int size, Waiter& waiter) : rank_(rank), size_(size), waiter_(waiter) {}
  virtual void gather_in_place(void* all, int bytes_each) const = 0;

 private:
  FirstError first_error(bool has_one) const;

  int rank_;
  int size_;
  Waiter& waiter_;
};

}  // namespace convoy
