#pragma once

#include <cstddef>

// Every request to the heap since the program started, from any library.
struct Allocations {
  std::size_t count, bytes;
};

Allocations allocations();
