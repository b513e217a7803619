#pragma once

#include <cstdio>
#include <stdexcept>

namespace farfield {

// Throws std::invalid_argument unless lowest <= value <= highest.
inline void require_range(const char* name, double value, double lowest, double highest) {
  if (value >= lowest && value <= highest) return;
  char message[160];
  std::snprintf(message, sizeof(message), "%s must be from %.9g to %.9g, got %.9g", name, lowest,
                highest, value);
  throw std::invalid_argument(message);
}

}  // namespace farfield
