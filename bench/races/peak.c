/* Multiply-adds that wait for nothing, on the widest vectors that the processor has. */
#include <stddef.h>

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif
#define CHAINS 12

typedef float Vector __attribute__((vector_size(VECTOR_BYTES)));

/* Returns the number of operations. */
size_t multiply_add(size_t rounds) {
  static volatile Vector zero;
  Vector factor = zero + 0.5f, sums[CHAINS];
  for (int n = 0; n < CHAINS; ++n) sums[n] = zero + 1;
  for (size_t round = 0; round < rounds; ++round)
    for (int n = 0; n < CHAINS; ++n) sums[n] = sums[n] * factor + factor;
  for (int n = 0; n < CHAINS; ++n) zero = sums[n] - sums[n];
  return 2 * rounds * CHAINS * sizeof(Vector) / sizeof(float);
}
