// The tests' own access to a GPU, real or emulated, of the vendor that TEST_VENDOR names. Its
// driver is loaded on first use, and any failure ends the process.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "config.h"
#include "tests/emulator/control.h"

namespace test {

enum class Memory : uint8_t { host, pinned, device, managed, pool };

class Gpu {
 public:
  virtual ~Gpu() = default;

  virtual const char* library() const = 0;
  // Starts the driver, but no GPU.
  virtual int count() const = 0;
  virtual void make_current(int ordinal) const = 0;
  // As cudaDeviceReset does.
  virtual void reset(int ordinal) const = 0;
  // Runs the action in a thread whose GPU is another one, or none. Returns whether it left the
  // thread so, and left no error to find.
  virtual bool is_undisturbed_by(const std::function<void()>& action) const = 0;

  virtual void* allocate(Memory memory, size_t bytes) const = 0;
  virtual void free(Memory memory, void* address) const = 0;
  // Two allocations, side by side in one range of addresses.
  virtual char* map_two_pieces(int ordinal, size_t bytes_each) const = 0;

  // These two only queue the copy on the default stream.
  virtual void write(void* to, const void* from, size_t bytes) const = 0;
  virtual void queue_copy(void* to, const void* from, size_t bytes) const = 0;
  virtual void read(void* to, const void* from, size_t bytes) const = 0;
  // On a stream of its own.
  void read_at_once(void* to, const void* from, size_t bytes) const {
    void* stream = create_stream();
    copy_in(stream, to, from, bytes);
    finish(stream);
    destroy_stream(stream);
  }
  virtual void finish_default_stream() const = 0;
  virtual void finish_all() const = 0;

  // It waits for no other.
  virtual void* create_stream() const = 0;
  virtual void destroy_stream(void* stream) const = 0;
  virtual void copy_in(void* stream, void* to, const void* from, size_t bytes) const = 0;
  virtual void finish(void* stream) const = 0;
  // In the strictest mode. The graph lasts until the process ends.
  virtual void* capture(void* stream, const std::function<void()>& work) const = 0;
  virtual void replay(void* graph, void* stream) const = 0;
};

const Gpu& gpu();
const Gpu& cuda_gpu();
const Gpu& hip_gpu();
const Gpu& level_zero_gpu();
bool on_rocm();
bool on_level_zero();
#define SKIP_ON_LEVEL_ZERO() \
  if (::test::on_level_zero()) GTEST_SKIP() << "needs what only CUDA and HIP have"

// Null if the driver lacks it.
void* driver_symbol(const char* name);
void require_success(int result, const char* call);

#define TEST_QUOTE(name) #name
// The header's macros may add a suffix to the name.
#define DRIVER_FUNCTION(type, call) reinterpret_cast<type>(::test::driver_symbol(TEST_QUOTE(call)))

int env_number(const char* name, int fallback);

// Makes the GPU with this ordinal current.
void use_gpu(int ordinal);
// Makes this rank's GPU current, and returns its ordinal. The ranks are dealt over the first
// TEST_GPUS of them.
int use_own_gpu();
void reset_gpu();

bool emulated();
emulator::Counts counts();
emulator::SideEffects side_effects();
// In the next call on the engine, once peers depend on this rank, its GPU faults or it is killed.
void fail_in_mid_call(bool kills);

// Runs in a stream of the emulator's, or its default one, until it is told to end.
class LongKernel {
 public:
  explicit LongKernel(void* stream = nullptr) : stream_(stream) {
    DRIVER_FUNCTION(decltype(&emulator_run_until), emulator_run_until)(&over_, stream);
  }
  ~LongKernel() {
    end();
    stream_ != nullptr ? gpu().finish(stream_) : gpu().finish_default_stream();
  }
  LongKernel(const LongKernel&) = delete;
  LongKernel& operator=(const LongKernel&) = delete;

  void end() { over_ = true; }

 private:
  void* stream_;
  std::atomic<bool> over_ = false;
};

}  // namespace test
