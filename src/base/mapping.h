#pragma once

#include <cstdint>

namespace convoy {

// Private memory whose pages cost nothing until they are touched.
class Mapping {
 public:
  explicit Mapping(uint64_t bytes);
  // For memory that will all be touched.
  void prefer_huge_pages() const;
  ~Mapping();
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  char* address() const { return address_; }
  uint64_t bytes() const { return bytes_; }

 private:
  char* address_;
  uint64_t bytes_;
};

}  // namespace convoy
