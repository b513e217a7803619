#include <atomic>
#include <stdexcept>

#include "engine/engine.hpp"

extern "C" {
const farfield::Engine* farfield_engine_baseline();
const farfield::Engine* farfield_engine_avx2();
const farfield::Engine* farfield_engine_avx512();
}

namespace farfield {
namespace {

struct Variant {
  const char* name;
  const Engine* (*load)();
};

const std::vector<Variant>& variants() {
  static const std::vector<Variant> usable = [] {
    std::vector<Variant> found;
#if defined(FARFIELD_HAS_baseline) && defined(__ARM_NEON)
    found.push_back({"neon", farfield_engine_baseline});
#elif defined(FARFIELD_HAS_baseline)
    found.push_back({"baseline", farfield_engine_baseline});
#endif
#ifdef FARFIELD_HAS_avx2
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
      found.push_back({"avx2", farfield_engine_avx2});
#endif
#ifdef FARFIELD_HAS_avx512
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw"))
      found.push_back({"avx512", farfield_engine_avx512});
#endif
    if (found.empty()) throw std::runtime_error("this build has no kernels for this processor");
    return found;
  }();
  return usable;
}

std::atomic<const Variant*> chosen{nullptr};

const Variant& current() {
  const Variant* variant = chosen.load();
  return variant ? *variant : variants().back();
}

}  // namespace

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const Variant& variant : variants()) names.push_back(variant.name);
  return names;
}

std::string instruction_set() { return current().name; }

void use_instruction_set(const std::string& name) {
  std::string known;
  for (const Variant& variant : variants()) {
    if (name == variant.name) return chosen.store(&variant);
    known += (known.empty() ? "" : ", ") + std::string(variant.name);
  }
  throw std::invalid_argument("the instruction set must be one of " + known + ", got " + name);
}

const Engine& engine() { return *current().load(); }

}  // namespace farfield
