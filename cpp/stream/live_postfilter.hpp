#pragma once

#include <algorithm>
#include <vector>

#include "masks/api.hpp"

namespace farfield {

// The postfilter behind a beamformer whose output may be some frames late.
class LivePostfilter {
 public:
  LivePostfilter(std::string_view weights, Index channels, Index bins, Index delay_frames)
      : bins_(std::min(bins, kNetworkBins)),
        postfilter_(mask_kernels().make_postfilter(weights, channels)),
        ring_(delay_frames + 1,
              {0, std::vector<std::complex<float>>(channels * bins_), std::vector<float>(bins_)}) {}

  void reset() {
    postfilter_->reset();
    for (Frame& frame : ring_) frame.channels = 0;
  }

  // Takes the newest (channels, 1, bins) and (1, bins), and scales the late (1, bins) beam.
  void step(ComplexIn<float, 3> spectra, In<float, 2> share, ComplexOut<float, 2> beam) {
    Frame& newest = ring_[next_];
    newest.channels = spectra.shape[0];
    for (Index c = 0; c < newest.channels; ++c)
      std::copy_n(spectra[c].data, bins_, &newest.spectra[c * bins_]);
    std::copy_n(share.data, bins_, newest.share.data());
    const Frame& due = ring_[next_ = (next_ + 1) % ring_.size()];
    if (due.channels > 1)
      postfilter_->process(view_of(due.spectra.data(), due.channels, 1, bins_),
                           view_of(due.share.data(), 1, bins_), beam);
  }

 private:
  struct Frame {
    Index channels;
    std::vector<std::complex<float>> spectra;
    std::vector<float> share;
  };

  Index bins_, next_ = 0;
  std::unique_ptr<Postfilter> postfilter_;
  std::vector<Frame> ring_;
};

}  // namespace farfield
