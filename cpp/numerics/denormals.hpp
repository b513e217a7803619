#pragma once

#include <cstdint>

#if defined(__SSE2__)
#include <xmmintrin.h>
#endif

namespace farfield {

// Decaying sums end in denormals, which some processors handle a hundred times slower. This
// flushes them to zero on the calling thread for its lifetime, then restores the caller's mode.
class FlushDenormals {
 public:
  FlushDenormals() : saved_(read()) { write(saved_ | kFlushBits); }
  ~FlushDenormals() { write(saved_); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
  using Mode = std::uintptr_t;
#if defined(__SSE2__)
  static constexpr Mode kFlushBits = 0x8040;
  static Mode read() { return _mm_getcsr(); }
  static void write(Mode mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  static constexpr Mode kFlushBits = 1 << 24;
  static Mode read() {
    Mode mode;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(Mode mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#elif defined(__ARM_FP)
  static constexpr Mode kFlushBits = 1 << 24;
  static Mode read() {
    Mode mode;
    asm volatile("vmrs %0, fpscr" : "=r"(mode));
    return mode;
  }
  static void write(Mode mode) { asm volatile("vmsr fpscr, %0" : : "r"(mode) : "memory"); }
#else
  static constexpr Mode kFlushBits = 0;
  static Mode read() { return 0; }
  static void write(Mode) {}
#endif
  Mode saved_;
};

}  // namespace farfield
