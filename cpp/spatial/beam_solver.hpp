// Beamformer weights from speech and noise covariances (Boeddeker et al. 2018, section 2.2).
#pragma once

#include "numerics/eigenvector.hpp"

namespace farfield {

// Works on one block of bins. Set the noise, and the speech where it is used, then ask.
template <class T>
class BeamSolver {
  using C = ComplexLane<T>;

 public:
  BeamSolver(Index channels, T loading)
      : channels_(channels),
        loading_(loading),
        speech_(channels),
        scratch_(channels),
        noise_(channels),
        eigenvector_(channels),
        square_(channels * channels) {}

  void set_loading(T loading) { loading_ = loading; }
  void set_noise(const Triangle<T>& noise) { noise_.factor(noise, loading_); }

  void set_speech(const Triangle<T>& speech) {
    speech_trace_ = speech.trace();
    speech_.assign(speech, T(1) / max(abs(speech_trace_), kTiny<T>));
  }

  // w = N^-1 S r / trace(N^-1 S). Where there is no speech at all, the reference passes as it is.
  void souden(Index reference, C* weights) {
    const Lane<T> trace = ratio_trace();
    const Lane<T> gain = T(1) / max(trace, kEpsilon<T>);
    for (Index c = 0; c < channels_; ++c) weights[c] = speech_.hermitian(c, reference) * gain;
    noise_.solve(weights);
    for (Index c = 0; c < channels_; ++c)
      weights[c] = where_less(trace, kEpsilon<T>, C{T(c == reference), T(0)}, weights[c]);
  }

  // w = N^-1 S r / (trace(N^-1 S) + slack), in place of r.
  void souden_mix(T slack, C* vector) {
    const Lane<T> scale = abs(speech_trace_) * noise_.gain();
    const Lane<T> divisor = ratio_trace() + slack / max(scale, kTiny<T>);
    const Lane<T> gain = where_less(kTiny<T>, abs(divisor), T(1) / divisor, T(0));
    C image[kMaxChannels];
    multiply(speech_, vector, image);
    for (Index c = 0; c < channels_; ++c) vector[c] = image[c] * gain;
    noise_.solve(vector);
  }

  // vector = N^-1 vector
  void divide_by_noise(C* vector) const {
    for (Index c = 0; c < channels_; ++c) vector[c] *= noise_.gain();
    noise_.solve(vector);
  }

  Lane<T> noise_health() const { return noise_.health(); }

  // w = N^-1 v / (v^H N^-1 v), in place.
  void steer(C* vector) {
    noise_.forward(vector);
    const Lane<T> gain = T(1) / max(inner(vector, vector, channels_).re, kTiny<T>);
    for (Index c = 0; c < channels_; ++c) vector[c] *= gain;
    noise_.backward(vector);
  }

  // Maximises w^H S w under w^H N w = 1, with the output's speech in phase with the reference's.
  void gev(Index reference, C* weights) {
    whitened_direction(weights);
    noise_.backward(weights);
    C response = C::zero();
    for (Index c = 0; c < channels_; ++c)
      response.add_conj(speech_.hermitian(c, reference), weights[c]);
    response = where_less(norm(response), kTiny<T>, C{T(1), T(0)}, response);
    const C turn = response * (sqrt(noise_.gain()) / sqrt(norm(response)));
    for (Index c = 0; c < channels_; ++c) weights[c] = weights[c] * turn;
  }

  // The matrix of rank one and equal trace along the talker's steering vector, N w_gev.
  void rank_one(Triangle<T>& covariance) {
    C direction[kMaxChannels];
    whitened_direction(direction);
    noise_.colour(direction);
    const Lane<T> gain = speech_trace_ / inner(direction, direction, channels_).re;
    for (Index i = 0; i < channels_; ++i)
      for (Index j = 0; j <= i; ++j)
        covariance[i][j] = times_conj(direction[i], direction[j]) * gain;
  }

  // Blind analytic normalisation: w *= sqrt(w^H N N w / channels) / (w^H N w).
  void ban(C* weights) { ban(weights, T(channels_)); }

  void ban(C* weights, Lane<T> channels) {
    // The result does not depend on the length of w, but the squares below could overflow.
    Lane<T> peak = kTiny<T>;
    for (Index c = 0; c < channels_; ++c) peak = max(peak, abs(weights[c].re) + abs(weights[c].im));
    const Lane<T> shrink = T(1) / peak;
    C image[kMaxChannels];
    for (Index i = 0; i < channels_; ++i) {
      const C weight = weights[i] *= shrink, *row = noise_.lower()[i];
      image[i] = C::zero();
      for (Index j = 0; j <= i; ++j) image[j].add_conj(weight, row[j]);
    }
    const Lane<T> noise_power = inner(image, image, channels_).re;
    noise_.colour(image);
    const Lane<T> gain =
        sqrt(inner(image, image, channels_).re / channels) / max(noise_power, kTiny<T>);
    for (Index c = 0; c < channels_; ++c) weights[c] *= gain;
  }

 private:
  Lane<T> ratio_trace() {
    noise_.invert(scratch_);
    return trace_of_product(scratch_, speech_);
  }

  // The top eigenvector of L^-1 S L^-H.
  void whitened_direction(C* vector) {
    const Index n = channels_;
    for (Index j = 0; j < n; ++j) {
      for (Index i = 0; i < n; ++i) square_[j * n + i] = speech_.hermitian(i, j);
      noise_.forward(&square_[j * n]);
    }
    for (Index j = 0; j < n; ++j) {
      for (Index i = 0; i < n; ++i) vector[i] = conj(square_[i * n + j]);
      noise_.forward(vector);
      for (Index i = j; i < n; ++i) scratch_[i][j] = vector[i];
      scratch_[j][j].im = T(0);
    }
    eigenvector_.find(scratch_, vector);
  }

  Index channels_;
  T loading_;
  Lane<T> speech_trace_ = T(0);
  Triangle<T> speech_, scratch_;
  Cholesky<T> noise_;
  TopEigenvector<T> eigenvector_;
  std::vector<C> square_;
};

}  // namespace farfield
