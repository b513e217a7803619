#include "masks/api.hpp"

namespace farfield {

std::string_view builtin_weights() {
  static constexpr unsigned char kFile[] = {
#include "builtin_weights.inc"
  };
  return {reinterpret_cast<const char*>(kFile), sizeof(kFile)};
}

}  // namespace farfield
