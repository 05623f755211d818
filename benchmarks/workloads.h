#pragma once

// What the training benchmarks run. peers/torch_train.py and peers/torch_other.py define the same.

#include <map>
#include <memory>
#include <string>

#include "weft/weft.h"

namespace weft::benchmarks {

struct Workload {
  std::unique_ptr<nn::Layer> (*model)();
  Shape input;
  int64_t classes;
  // Whether a GPU uses bfloat16.
  bool is_mixed;
  std::unique_ptr<optim::Optimizer> (*optimizer)(List<Tensor>);
  // Whether the input is tokens, each with a label of its own.
  bool is_text = false;
};

const std::map<std::string, Workload>& workloads();

// A workload's model and optimizer, on a device.
class Trainer {
 public:
  Trainer(const Workload& workload, Device device);

  nn::Layer& model() { return *model_; }
  // Returns the loss.
  Tensor step(const Tensor& input, const Tensor& labels);

 private:
  std::unique_ptr<nn::Layer> model_;
  std::unique_ptr<optim::Optimizer> optimizer_;
  optim::CosineSchedule schedule_;
  std::optional<DType> autocast_;
};

}  // namespace weft::benchmarks
