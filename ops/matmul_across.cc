#include <chrono>
#include <cmath>
#include <map>
#include <mutex>
#include <numeric>

#include "weft/core/instruction.h"
#include "weft/core/settings.h"
#include "weft/core/tensor_factory.h"
#include "weft/ops/autocast.h"
#include "weft/ops/creation.h"
#include "weft/ops/matmul.h"
#include "weft/ops/rearrange.h"
#include "weft/ops/views.h"

namespace weft {
namespace {

constexpr const char* kOp = "matmul_across";
// Below this many multiplications, the copies' latency alone outweighs any gain.
constexpr double kWorthSharing = 1 << 26;

template <class Work>
double best_seconds(Device device, const Work& work) {
  double best = HUGE_VAL;
  for (int run = 0; run < 3; ++run) {
    synchronize(device);
    const auto start = std::chrono::steady_clock::now();
    work();
    synchronize(device);
    best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

struct Speed {
  double seconds_per_multiplication;
  // To or from the host.
  double seconds_per_element = 0;
};

Speed speed_of(Device device, DType dtype) {
  static constinit std::mutex mutex;
  static auto& known = *new std::map<std::pair<int, DType>, Speed>;
  const std::scoped_lock lock(mutex);
  const std::pair key(device.is_cpu() ? -1 : device.index(), dtype);
  if (known.contains(key)) return known[key];
  // Inside compile(), the products would be dropped as unused.
  const Unrecorded unrecorded;
  const int64_t side = device.is_cpu() ? 384 : 2048;
  const Tensor sample = ones({side, side}, {dtype, device});
  const auto elements = static_cast<double>(sample.numel());
  Speed speed{best_seconds(device, [&] { matmul(sample, sample); }) / (elements * static_cast<double>(side))};
  if (device.is_cuda())
    speed.seconds_per_element = best_seconds(device, [&] { sample.cpu().to(device); }) / (2 * elements);
  return known[key] = speed;
}

void check_arguments(const Tensor& a, const Tensor& b, List<Device> devices) {
  check_same_device(kOp, a, b);
  if (autocast_type(a) != autocast_type(b)) check_same_kind(kOp, a, b);
  if (a.dtype() == kBool) fail(kOp, "is not defined for bool");
  const bool pairs_up = b.dim() == 2 || (b.dim() == 3 && a.dim() == 3 && (b.size(0) == a.size(0) || b.size(0) == 1));
  if (a.dim() < 2 || a.dim() > 3 || !pairs_up || a.size(-1) != b.size(-2)) {
    fail(kOp, "expected (m, k) or (batch, m, k) times (k, n) or (batch, k, n), but got shapes ", a.sizes(), " and ",
         b.sizes());
  }
  if (devices.empty()) fail(kOp, "needs at least one device");
  for (const Device device : devices) check_exists(kOp, device);
}

bool splits_by_batch(const Tensor& a, size_t workers) {
  return a.dim() == 3 && static_cast<size_t>(a.size(0)) >= workers;
}
bool splits_b_too(const Tensor& a, const Tensor& b, size_t workers) {
  return splits_by_batch(a, workers) && b.dim() == 3 && b.size(0) > 1;
}

// Whole units in proportion to the shares, with one at least for every positive share while they last.
std::vector<int64_t> apportion(int64_t units, List<double> shares) {
  double share_left = std::accumulate(shares.begin(), shares.end(), 0.0);
  int64_t workers_left = std::ranges::count_if(shares, [](double share) { return share > 0; });
  std::vector<int64_t> parts;
  for (const double share : shares) {
    int64_t part = 0;
    if (share > 0) {
      const int64_t fair =
          --workers_left == 0 ? units : std::llround(static_cast<double>(units) * share / std::max(share_left, share));
      part = std::min(units, std::max<int64_t>(std::min(fair, units - workers_left), 1));
    }
    parts.push_back(part);
    units -= part;
    share_left -= share;
  }
  return parts;
}

}  // namespace

std::vector<double> matmul_shares(const Tensor& a, const Tensor& b, List<Device> devices) {
  check_arguments(a, b, devices);
  std::vector<double> shares(devices.size());
  const auto a_elements = static_cast<double>(a.numel()), b_elements = static_cast<double>(b.numel());
  const double multiplications = a_elements * static_cast<double>(b.size(-1));
  if (multiplications < kWorthSharing || settings().deterministic || devices.size() == 1) {
    shares[static_cast<size_t>(std::ranges::find(devices, a.device()) - devices.begin()) % devices.size()] = 1;
    return shares;
  }
  // A device finishes after start + share * whole. Devices join, earliest first, while they would finish sooner.
  struct Cost {
    double start, whole;
    size_t position;
  };
  std::vector<Cost> costs;
  const DType dtype = autocast_type(a);
  const double b_split = splits_b_too(a, b, devices.size()) ? b_elements : 0;
  const double split_elements = a_elements + b_split + multiplications / static_cast<double>(a.size(-1));
  for (size_t i = 0; i < devices.size(); ++i) {
    if (std::ranges::find(devices, devices[i]) != devices.begin() + static_cast<int64_t>(i)) continue;
    const Speed speed = speed_of(devices[i], dtype);
    const double copy =
        devices[i] == a.device() ? 0 : speed.seconds_per_element + speed_of(a.device(), dtype).seconds_per_element;
    costs.push_back(
        {copy * (b_elements - b_split), copy * split_elements + speed.seconds_per_multiplication * multiplications, i});
  }
  std::ranges::sort(costs, {}, &Cost::start);
  double finish = HUGE_VAL, rate = 0, head_start = 0;
  for (const Cost& cost : costs) {
    if (cost.start >= finish) break;
    rate += 1 / cost.whole;
    head_start += cost.start / cost.whole;
    finish = (1 + head_start) / rate;
  }
  // A sliver gains less than the estimates' error.
  constexpr double kLeastShare = 0.05;
  for (const Cost& cost : costs) {
    const double share = (finish - cost.start) / cost.whole;
    shares[cost.position] = share < kLeastShare ? 0 : share;
  }
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  for (double& share : shares) share /= total;
  return shares;
}

Tensor matmul_across(const Tensor& a, const Tensor& b, List<Device> devices, List<double> shares) {
  if (shares.empty()) return matmul_across(a, b, devices, matmul_shares(a, b, devices));
  check_arguments(a, b, devices);
  const auto workers = static_cast<size_t>(std::ranges::count_if(shares, [](double share) { return share > 0; }));
  if (shares.size() != devices.size() || workers == 0 ||
      !std::ranges::all_of(shares, [](double share) { return share >= 0 && std::isfinite(share); })) {
    fail(kOp, "expected one finite share per device, none negative and one at least positive");
  }
  const int dim = splits_by_batch(a, workers) ? 0 : a.dim() - 2;
  if (a.size(dim) == 0) return matmul(a, b);
  const std::vector<int64_t> sizes = apportion(a.size(dim), shares);
  std::vector<Tensor> left = split(a, sizes, dim),
                      right = splits_b_too(a, b, workers) ? split(b, sizes) : std::vector(sizes.size(), b);

  // Only the CPU's work blocks this thread, so its inputs are fetched first and its product runs last.
  const auto for_each_part = [&](bool on_cpu, const auto& work) {
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (sizes[i] > 0 && devices[i].is_cpu() == on_cpu) work(i);
    }
  };
  const auto send = [&](size_t i) {
    left[i] = left[i].to(devices[i]);
    right[i] = right[i].to(devices[i]);
  };
  std::vector<Tensor> products(sizes.size());
  const auto multiply = [&](size_t i) { products[i] = matmul(left[i], right[i]); };
  for_each_part(true, send);
  for_each_part(false, send);
  for_each_part(false, multiply);
  for_each_part(true, multiply);
  std::erase_if(products, [](const Tensor& product) { return !product.defined(); });
  for (Tensor& product : products) product = product.to(a.device());
  return products.size() == 1 ? products[0] : cat(products, dim);
}

}  // namespace weft
