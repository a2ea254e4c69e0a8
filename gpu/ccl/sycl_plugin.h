// What libconvoy-sycl.so exports. It is apart, so that nothing else needs a SYCL runtime.
#pragma once

#include <cstdint>

#pragma GCC visibility push(default)
extern "C" {

// Each of the first two returns what went wrong, until the thread's next call, or null.

// Makes an in-order sycl::queue on the device with this UUID of 16 bytes, and gives that device's
// index in its platform.
const char* convoy_sycl_open(const unsigned char* uuid, bool urgent, void** queue, uint32_t* index);
const char* convoy_sycl_poll(void* queue, bool* idle);
void convoy_sycl_close(void* queue);
}
#pragma GCC visibility pop
