#pragma once

#include <memory>

namespace farfield {

// An entry for a kernel table. The table's function type supplies the arguments' types.
template <class Interface, class Made, class... Arguments>
std::unique_ptr<Interface> make(Arguments... arguments) {
  return std::make_unique<Made>(arguments...);
}

}  // namespace farfield
