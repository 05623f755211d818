#pragma once

#include <memory>

#include "weft/dist/transport.h"

namespace weft::dist {

// Turns a world's collectives into instructions.
class Channel {
 public:
  // A world of one needs no transport, and then submits nothing.
  Channel(Member member, std::shared_ptr<Transport> transport, std::shared_ptr<Health> health);
  ~Channel();
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  const Member& member() const { return member_; }
  Health& health() const { return *health_; }

  // On contiguous tensors of the member's device, which are the same one except in kAllGather.
  void submit(Exchange::Kind kind, const Tensor& input, const Tensor& output, int root = 0);
  // Raises the GPU's fault flag if a collective before it failed, so that optimizers skip and the next host read
  // throws.
  void check_results();

  // For World::barrier.
  int64_t count_barrier() { return ++barriers_; }

 private:
  Member member_;
  std::shared_ptr<Transport> transport_;
  std::shared_ptr<Health> health_;
  // By which instructions find the transport.
  int64_t number_;
  // Every collective reads and writes it, so a plan can neither reorder, merge nor drop them.
  Tensor status_;
  int64_t barriers_ = 0;
};

}  // namespace weft::dist
