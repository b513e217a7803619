#include "numerics/parallel.hpp"

#include <algorithm>
#include <future>
#include <vector>

#include "numerics/denormals.hpp"

namespace farfield {

void parallel_ranges(Index tasks, Index task_cost, int threads,
                     const std::function<void(Index, Index)>& work) {
  // Threads are started per call, which is safe across fork; each must repay its start-up.
  constexpr double kCostPerThread = 1e6;
  const double affordable = static_cast<double>(tasks) * task_cost / kCostPerThread;
  const Index parts = std::max(1., std::min<double>(std::min<Index>(threads, tasks), affordable));
  const auto run = [&](Index part) {
    const FlushDenormals flush;
    work(tasks * part / parts, tasks * (part + 1) / parts);
  };
  std::vector<std::future<void>> others;
  for (Index part = 1; part < parts; ++part)
    others.push_back(std::async(std::launch::async, run, part));
  run(0);
  for (auto& other : others) other.get();
}

}  // namespace farfield
