#include "allocations.hpp"

namespace {

Allocations total;

void note(std::size_t bytes) { ++total.count, total.bytes += bytes; }

}  // namespace

#ifdef __SANITIZE_ADDRESS__

// The sanitizer owns malloc, and calls this if it exists.
extern "C" __attribute__((visibility("default"))) void __sanitizer_malloc_hook(const volatile void*,
                                                                               std::size_t bytes) {
  note(bytes);
}

#else

// glibc lets a program replace its allocator, and operator new goes through these too.
#pragma GCC visibility push(default)
extern "C" {
void* __libc_malloc(std::size_t);
void* __libc_calloc(std::size_t, std::size_t);
void* __libc_realloc(void*, std::size_t);
void* __libc_memalign(std::size_t, std::size_t);

void* malloc(std::size_t bytes) { return note(bytes), __libc_malloc(bytes); }
void* calloc(std::size_t n, std::size_t size) { return note(n * size), __libc_calloc(n, size); }
void* realloc(void* old, std::size_t bytes) { return note(bytes), __libc_realloc(old, bytes); }
void* aligned_alloc(std::size_t alignment, std::size_t bytes) {
  return note(bytes), __libc_memalign(alignment, bytes);
}
int posix_memalign(void** block, std::size_t alignment, std::size_t bytes) {
  return (*block = aligned_alloc(alignment, bytes)) ? 0 : 12;
}
}
#pragma GCC visibility pop

#endif

Allocations allocations() { return total; }
