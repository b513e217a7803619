#include "masks/api.hpp"

namespace farfield {

std::string_view builtin_weights() {
  static constexpr unsigned char kFile[] = {
#include "masks.inc"
  };
  return {reinterpret_cast<const char*>(kFile), sizeof(kFile)};
}

std::string_view builtin_postfilter() {
  static constexpr unsigned char kFile[] = {
#include "postfilter.inc"
  };
  return {reinterpret_cast<const char*>(kFile), sizeof(kFile)};
}

}  // namespace farfield
