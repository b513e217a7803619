#include "numerics/parallel.hpp"

#include <algorithm>
#include <condition_variable>
#include <future>
#include <mutex>
#include <vector>

#include "numerics/denormals.hpp"

namespace farfield {

void parallel_ranges(Index tasks, Index task_cost, int threads,
                     const std::function<void(Index, Index)>& work) {
  // Threads are started per call, which is safe across fork; each must repay its start-up.
  constexpr double kCostPerThread = 4e5;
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

void pipeline(Index tasks, Index lead, const std::function<void(Index)>& first,
              const std::function<void(Index)>& second) {
  std::mutex mutex;
  std::condition_variable progress;
  Index done[2] = {0, 0};
  const auto run = [&](int stage, Index slack, const std::function<void(Index)>& work) {
    const FlushDenormals flush;
    std::unique_lock<std::mutex> lock(mutex);
    for (Index task = 0; task < tasks; ++task) {
      progress.wait(lock, [&] { return task < done[1 - stage] + slack; });
      lock.unlock();
      work(task);
      lock.lock();
      ++done[stage];
      progress.notify_one();
    }
  };
  auto ahead = std::async(std::launch::async, run, 0, lead, std::cref(first));
  run(1, 0, second);
  ahead.get();
}

}  // namespace farfield
