// Times one training step of a reference workload, as peers/torch_train.py does, and prints one JSON line. Under a
// launcher the step is data parallel, and each rank has a whole batch.

#include <print>

#include "weft/benchmarks/timing.h"
#include "weft/benchmarks/workloads.h"
#include "weft/dist/dist.h"
#include "weft/tools/command_line.h"

namespace weft::benchmarks {
namespace {

struct Options {
  std::string workload, device, mode = "eager", trace;
  std::optional<int64_t> batch;
  bool profiles = false, lists_buckets = false;
};

void trace(const std::function<void()>& step, const std::string& path) {
  Profiler profiler;
  for (int i = 0; i < 3; ++i) {
    const ProfileRange range("step");
    step();
  }
  const Profile profile = profiler.stop();
  std::print(stderr, "{}", profile);
  profile.save_trace(path);
}

void run(const Options& options) {
  constexpr int64_t kBatches = 4;
  const dist::World world(dist::WorldOptions::on(options.device));
  const Device device = world.device();
  Workload workload = workloads().at(options.workload);
  if (options.batch) workload.input = workload.input.with(0, *options.batch);
  Trainer trainer(workload, device);
  const dist::DataParallel parallel(trainer.model(), world);
  if (options.lists_buckets) {
    for (const int64_t bytes : parallel.bucket_sizes()) std::println("{}", bytes);
    return;
  }
  std::vector<Tensor> inputs, labels;
  for (int batch = 0; batch < kBatches; ++batch) {
    inputs.push_back(workload.is_text ? randint(0, workload.classes, workload.input, {.device = device})
                                      : randn(workload.input, {.device = device}));
    labels.push_back(randint(0, workload.classes, {workload.is_text ? workload.input.product() : workload.input[0]},
                             {.device = device}));
  }

  const auto eager = [&](const Tensor& input, const Tensor& label) { return trainer.step(input, label); };
  auto compiled = compile(eager);

  Tensor loss;
  int64_t steps = 0;
  const auto step = [&] {
    const int64_t batch = steps++ % kBatches;
    loss = options.mode == "eager" ? eager(inputs[batch], labels[batch]) : compiled(inputs[batch], labels[batch]);
  };
  const double first_step = seconds_per_call(device, 1, step), first_loss = loss.item<double>();
  reset_peak_memory(device);
  step();
  const int64_t peak = memory_stats(device).peak_bytes;
  // Every rank must take the same number of steps.
  const auto agree = [&](int64_t calls) { return world.broadcast(full({}, calls, {kInt64, device})).item<int64_t>(); };
  const double ms = median_ms(device, step, kSecondsPerRun, agree), last_loss = loss.item<double>();
  if (!(last_loss < first_loss))
    fail(options.workload, "the loss went from ", first_loss, " to ", last_loss, " in ", steps, " steps");
  std::println(
      R"({{"workload": "{}", "peer": "weft_{}", "parameters": {}, "first_step_s": {:.2f}, "peak_mib": {}, "step_ms": {:.4f}, "losses": [{:.3f}, {:.3f}]}})",
      options.workload, options.mode, trainer.model().parameter_count(), first_step, peak >> 20, ms, first_loss,
      last_loss);
  std::fflush(stdout);
  if (options.profiles) std::print(stderr, "{}", compiled.profile(inputs[0], labels[0]));
  if (!options.trace.empty()) trace(step, options.trace);
}

}  // namespace
}  // namespace weft::benchmarks

int main(int argc, char** argv) try {
  CLI::App app("Times one training step.");
  weft::benchmarks::Options options;
  app.add_option("workload", options.workload)->required()->check(CLI::IsMember(weft::benchmarks::workloads()));
  app.add_option("--device", options.device, "By default a GPU if there is one");
  app.add_option("--mode", options.mode)->check(CLI::IsMember({"eager", "compiled"}))->capture_default_str();
  app.add_option("--batch", options.batch, "In place of the workload's own size")->check(CLI::PositiveNumber);
  app.add_flag_callback("--vendor-kernels", [] { weft::set_vendor_kernels(true); }, "Use cuDNN's batch norm");
  app.add_flag("--profile", options.profiles, "Also list the compiled step's kernels and their times");
  app.add_flag("--buckets", options.lists_buckets, "Only list the bytes of the data-parallel gradient buckets");
  app.add_option("--trace", options.trace, "Also profile three steps, print the totals, and save their trace here")
      ->check(weft::tools::check_output);
  weft::tools::parse_command_line(app, argc, argv);
  weft::benchmarks::run(options);
} catch (const std::exception& error) {
  std::println(stderr, "{}", error.what());
  return 1;
}
