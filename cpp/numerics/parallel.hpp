#pragma once

#include <functional>

#include "numerics/view.hpp"

namespace farfield {

// Calls work(begin, end) on ranges that cover [0, tasks), on up to `threads` threads, with
// denormals flushed. Tasks share no sums, so the result does not depend on the split.
// `task_cost` is a rough count of vector operations: small jobs stay on the calling thread.
void parallel_ranges(Index tasks, Index task_cost, int threads,
                     const std::function<void(Index, Index)>& work);

// Calls first(task) on a thread of its own and then second(task) on this one, each for the tasks in
// order. `first` is never more than `lead` tasks ahead. Neither may throw.
void pipeline(Index tasks, Index lead, const std::function<void(Index)>& first,
              const std::function<void(Index)>& second);

}  // namespace farfield
