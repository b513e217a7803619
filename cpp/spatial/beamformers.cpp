// The kernels that work on one small matrix per bin.
#include <atomic>

#include "numerics/parallel.hpp"
#include "spatial/api.hpp"
#include "spatial/beam_solver.hpp"

namespace farfield {
namespace {

Index cubic_cost(Index size) { return 4 * size * size * (size + 8); }

template <class T>
struct Block {
  Block(Index channels, T loading)
      : solver(channels, loading), packer(channels), speech(channels), noise(channels) {}

  Index index = 0;
  BeamSolver<T> solver;
  MatrixPacker<T> packer;
  Triangle<T> speech, noise;
  ComplexLane<T> vector[kMaxChannels];

  void load(ComplexIn<T, 2> vectors) { load_block(vectors.swapped(), index, vector); }
  void store(ComplexOut<T, 2> vectors) { store_block(vector, index, vectors.swapped()); }
};

// The least value over all bins, which threads may share.
template <class T>
class Least {
 public:
  explicit Least(Index bins) : bins_(bins) {}
  T value() const { return least_; }

  void add(Lane<T> values, Index block) {
    T parts[kLanes<T>];
    values.store(parts);
    const T value =
        *std::min_element(parts, parts + std::min(kLanes<T>, bins_ - block * kLanes<T>));
    for (T seen = least_; value < seen && !least_.compare_exchange_weak(seen, value);) {
    }
  }

 private:
  Index bins_;
  std::atomic<T> least_{1};
};

// Calls step(block) with the block's covariances loaded. `speech` may be empty.
template <class T, class Step>
void for_each_block(ComplexIn<T, 3> speech, ComplexIn<T, 3> noise, T loading, int threads,
                    Step step) {
  const Index channels = noise.shape[1];
  const auto work = [&](Index begin, Index end) {
    Block<T> block(channels, loading);
    for (block.index = begin; block.index < end; ++block.index) {
      block.packer.load(noise, block.index, block.noise);
      block.solver.set_noise(block.noise);
      if (speech.data) {
        block.packer.load(speech, block.index, block.speech);
        block.solver.set_speech(block.speech);
      }
      step(block);
    }
  };
  parallel_ranges(block_count<T>(noise.shape[0]), cubic_cost(channels), threads, work);
}

template <class T>
T solve(ComplexIn<T, 3> matrices, ComplexIn<T, 3> right_sides, T loading, T floor,
        ComplexOut<T, 3> solutions, int threads) {
  const Index size = matrices.shape[1], columns = right_sides.shape[1];
  Least<T> health(matrices.shape[0]);
  const auto work = [&](Index begin, Index end) {
    MatrixPacker<T> packer(size);
    Triangle<T> matrix(size);
    Cholesky<T> cholesky(size);
    std::vector<ComplexLane<T>> x(columns * size);
    for (Index block = begin; block < end; ++block) {
      packer.load(matrices, block, matrix);
      matrix.add_to_diagonal(matrix.trace() * (loading / size) + floor);
      cholesky.factor(matrix, 0);
      health.add(min(cholesky.health(), packer.symmetry()), block);
      for (Index j = 0; j < columns; ++j)
        load_block(right_sides.swapped()[j].swapped(), block, &x[j * size]);
      for (auto& entry : x) entry *= cholesky.gain();
      cholesky.solve(x.data(), columns);
      for (Index j = 0; j < columns; ++j)
        store_block(&x[j * size], block, solutions.swapped()[j].swapped());
    }
  };
  parallel_ranges(block_count<T>(matrices.shape[0]), cubic_cost(size), threads, work);
  return health.value();
}

// As for_each_block, with a floor and the health, for a step that overwrites block.vector.
template <class T, class Step>
T change_vectors(ComplexIn<T, 3> speech, ComplexIn<T, 3> noise, T loading, T floor,
                 ComplexOut<T, 2> vectors, int threads, Step step) {
  const Index channels = noise.shape[1];
  Least<T> least(noise.shape[0]);
  const auto work = [&](Index begin, Index end) {
    Block<T> block(channels, 0);
    for (block.index = begin; block.index < end; ++block.index) {
      block.packer.load(noise, block.index, block.noise);
      block.noise.add_to_diagonal(block.noise.trace() * (loading / channels) + floor);
      block.solver.set_noise(block.noise);
      Lane<T> health = min(block.solver.noise_health(), block.packer.symmetry());
      if (speech.data) {
        block.packer.load(speech, block.index, block.speech);
        block.solver.set_speech(block.speech);
        health = min(health, block.packer.symmetry());
      }
      least.add(health, block.index);
      block.load(vectors);
      step(block);
      block.store(vectors);
    }
  };
  parallel_ranges(block_count<T>(noise.shape[0]), cubic_cost(channels), threads, work);
  return least.value();
}

template <class T>
T souden_mix(ComplexIn<T, 3> speech, ComplexIn<T, 3> noise, T loading, T floor, T slack,
             ComplexOut<T, 2> vectors, int threads) {
  return change_vectors(speech, noise, loading, floor, vectors, threads,
                        [&](Block<T>& block) { block.solver.souden_mix(slack, block.vector); });
}

template <class T>
T power_steps(ComplexIn<T, 3> speech, ComplexIn<T, 3> noise, T loading, T floor, Index steps,
              ComplexOut<T, 2> vectors, int threads) {
  return change_vectors(speech, noise, loading, floor, vectors, threads, [&](Block<T>& block) {
    ComplexLane<T> image[kMaxChannels];
    for (Index step = 0; step < steps; ++step) {
      if (step > 0) block.solver.divide_by_noise(block.vector);
      multiply(block.speech, block.vector, image);
      std::copy_n(image, noise.shape[1], block.vector);
    }
  });
}

template <class T>
T steered_mix(ComplexIn<T, 2> steering, ComplexIn<T, 3> noise, T loading, T floor, T slack,
              bool referred, ComplexOut<T, 2> vectors, int threads) {
  const Index channels = noise.shape[1];
  return change_vectors<T>({}, noise, loading, floor, vectors, threads, [&](Block<T>& block) {
    ComplexLane<T> v[kMaxChannels];
    load_block(steering.swapped(), block.index, v);
    const ComplexLane<T> turn =
        referred ? inner(block.vector, v, channels) : ComplexLane<T>{T(1), T(0)};
    std::copy_n(v, channels, block.vector);
    block.solver.divide_by_noise(block.vector);
    // A fixed slack would outweigh the small vectors that power steps give for quiet input.
    const Lane<T> divisor =
        inner(block.vector, v, channels).re + min(inner(v, v, channels).re, T(1)) * slack;
    const Lane<T> gain = T(1) / max(divisor, kTiny<T>);
    for (Index c = 0; c < channels; ++c) block.vector[c] = block.vector[c] * gain * turn;
  });
}

template <class T>
void top_eigenvector(ComplexIn<T, 3> matrices, ComplexOut<T, 2> vectors, int threads) {
  const Index size = matrices.shape[1];
  const auto work = [&](Index begin, Index end) {
    MatrixPacker<T> packer(size);
    Triangle<T> matrix(size);
    TopEigenvector<T> eigenvector(size);
    ComplexLane<T> vector[kMaxChannels];
    for (Index block = begin; block < end; ++block) {
      packer.load(matrices, block, matrix);
      eigenvector.find(matrix, vector);
      store_block(vector, block, vectors.swapped());
    }
  };
  parallel_ranges(block_count<T>(matrices.shape[0]), 4 * cubic_cost(size), threads, work);
}

template <class T>
void souden(ComplexIn<T, 3> speech, ComplexIn<T, 3> noise, Index reference, T loading,
            bool with_ban, ComplexOut<T, 2> weights, int threads) {
  for_each_block(speech, noise, loading, threads, [&](Block<T>& block) {
    block.solver.souden(reference, block.vector);
    if (with_ban) block.solver.ban(block.vector);
    block.store(weights);
  });
}

template <class T>
void souden_powers(ComplexIn<T, 3> speech, ComplexIn<T, 3> noise, T loading, Out<T, 3> powers,
                   int threads) {
  const Index channels = noise.shape[1];
  for_each_block(speech, noise, loading, threads, [&](Block<T>& block) {
    ComplexLane<T> image[kMaxChannels];
    for (Index reference = 0; reference < channels; ++reference) {
      block.solver.souden(reference, block.vector);
      for (Index kind = 0; kind < 2; ++kind) {
        multiply(kind == 0 ? block.speech : block.noise, block.vector, image);
        store_block(inner(image, block.vector, channels).re, block.index, powers[kind][reference]);
      }
    }
  });
}

template <class T>
void steered_mvdr(ComplexIn<T, 2> steering, ComplexIn<T, 3> noise, T loading,
                  ComplexOut<T, 2> weights, int threads) {
  for_each_block<T>({}, noise, loading, threads, [&](Block<T>& block) {
    block.load(steering);
    block.solver.steer(block.vector);
    block.store(weights);
  });
}

template <class T>
void gev(ComplexIn<T, 3> speech, ComplexIn<T, 3> noise, Index reference, T loading, bool with_ban,
         ComplexOut<T, 2> weights, int threads) {
  for_each_block(speech, noise, loading, threads, [&](Block<T>& block) {
    block.solver.gev(reference, block.vector);
    if (with_ban) block.solver.ban(block.vector);
    block.store(weights);
  });
}

template <class T>
void rank_one(ComplexIn<T, 3> speech, ComplexIn<T, 3> noise, T loading, ComplexOut<T, 3> covariance,
              int threads) {
  for_each_block(speech, noise, loading, threads, [&](Block<T>& block) {
    block.solver.rank_one(block.speech);
    block.packer.store(block.speech, block.index, covariance);
  });
}

template <class T>
void ban(ComplexIn<T, 2> weights, ComplexIn<T, 3> noise, T loading, ComplexOut<T, 2> normalised,
         int threads) {
  for_each_block<T>({}, noise, loading, threads, [&](Block<T>& block) {
    block.load(weights);
    block.solver.ban(block.vector);
    block.store(normalised);
  });
}

// Each bin's turn depends on the one before, so this alone runs along the bins, not across them.
template <class T>
void normalise_group_delay(ComplexIn<T, 2> weights, ComplexOut<T, 2> normalised) {
  using Wide = std::complex<double>;
  Wide turn = 1;
  for (Index f = 0; f < weights.shape[0]; ++f) {
    Wide step = 0;
    for (Index c = 0; f > 0 && c < weights.shape[1]; ++c)
      step += std::conj(Wide(weights[f][c])) * Wide(weights[f - 1][c]);
    if (std::norm(step) > 0) turn *= step / std::sqrt(std::norm(step));
    for (Index c = 0; c < weights.shape[1]; ++c)
      normalised[f][c] = weights[f][c] * std::complex<T>(turn);
  }
}

}  // namespace

template <class T>
BeamformerKernels<T> beamformer_kernels() {
  return {solve<T>,  souden_mix<T>,           power_steps<T>,  steered_mix<T>, top_eigenvector<T>,
          souden<T>, souden_powers<T>,        steered_mvdr<T>, gev<T>,         rank_one<T>,
          ban<T>,    normalise_group_delay<T>};
}

template BeamformerKernels<float> beamformer_kernels();
template BeamformerKernels<double> beamformer_kernels();

}  // namespace farfield
