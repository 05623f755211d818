#pragma once

#include <algorithm>
#include <vector>

#include "weft/autograd/gradient_sink.h"
#include "weft/dist/buckets.h"
#include "weft/dist/channel.h"

namespace weft::dist {

// One backward pass whose gradients are averaged over the ranks. Buckets leave in a fixed order, so that ranks agree
// whatever their tapes are, and each as soon as it is complete.
class Averaging final : public autograd::GradientSink::Pass {
 public:
  // Eager collectives run on `side`.
  Averaging(Channel& channel, Stream side, const std::vector<Tensor>& parameters, std::vector<Bucket> buckets,
            const std::vector<size_t>& reached);
  ~Averaging() override;

  void take(size_t position, Tensor grad) override;
  void finish() override;

 private:
  void send_complete_buckets();
  Tensor pack(const Bucket& bucket, bool is_last);
  bool uses_all() const { return !std::ranges::contains(is_used_, 0); }
  std::vector<bool> used_by_any_rank() const;

  Channel& channel_;
  const Stream side_;
  const std::vector<Tensor>& parameters_;
  const std::vector<Bucket> buckets_;

  // By parameter.
  std::vector<bool> is_awaited_;
  std::vector<uint8_t> is_used_;
  std::vector<Tensor> grads_, averages_;
  // The end of the last bucket: for each parameter, the sum of the ranks' is_used_, and then that of their fault flags.
  Tensor users_, faults_;

  size_t sent_ = 0;
  bool has_used_side_ = false, is_finished_ = false;
};

}  // namespace weft::dist
