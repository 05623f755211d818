#pragma once

#include <vector>

#include "weft/optim/optimizer.h"

namespace weft::optim {

// The defaults are PyTorch's.
struct GradScalerOptions {
  double init_scale = 65536;
  // The scale grows after `growth_interval` good steps in a row, and backs off after each bad one.
  double growth_factor = 2;
  double backoff_factor = 0.5;
  int64_t growth_interval = 2000;
  // Without it, step() is the optimizer's, and the rest does nothing.
  bool enabled = true;
};

// Scales the loss so that small gradients survive float16, and skips the steps in which large ones overflow. The
// scale and every decision stay on the device, so nothing here waits for it.
//
//   scaler.scale(loss).backward();
//   scaler.step(optimizer);
//   scaler.update();
class GradScaler final : public Stateful {
 public:
  // `device` is that of the losses and gradients.
  explicit GradScaler(Device device, const GradScalerOptions& options = {});
  GradScaler(const GradScaler&) = delete;
  GradScaler(GradScaler&&) = default;
  GradScaler& operator=(const GradScaler&) = delete;
  GradScaler& operator=(GradScaler&&) = default;
  ~GradScaler() = default;

  // The loss times the present scale, to call backward() on.
  Tensor scale(const Tensor& loss) const;
  // Gives the optimizer's gradients their true size. Only needed to use them before step(), as clipping does.
  void unscale_(const Optimizer& optimizer);
  // Unscales if that is still to do, and steps unless a gradient was not finite.
  void step(Optimizer& optimizer);
  // Adjusts the scale, once all optimizers have stepped.
  void update();

  // A copy, as a 0-d float32 tensor on the device.
  Tensor get_scale() const;

  StateDict state_dict() override;
  std::function<void()> prepare_load(const StateDict& state) override;

 private:
  // What has happened to one optimizer since the last update.
  struct Progress {
    const Optimizer* optimizer;
    Tensor overflowed;
    bool has_stepped = false;
  };

  Progress* progress_of(const Optimizer& optimizer);

  GradScalerOptions options_;
  Tensor scale_, good_steps_;
  // In the order of the calls, so that every step records the same.
  std::vector<Progress> progress_;
};

}  // namespace weft::optim
