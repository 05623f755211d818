#include "weft/tests/op_record.h"

#include <random>

#include "weft/autograd/grad.h"
#include "weft/compile/compile.h"
#include "weft/core/error.h"
#include "weft/core/instruction.h"
#include "weft/core/launch_watcher.h"
#include "weft/core/memory.h"
#include "weft/ops/creation.h"
#include "weft/tests/devices.h"

namespace weft::testing {
namespace {

// A few roundings of each type, relative to the largest value.
double tolerance_of(DType dtype) {
  switch (real_type(dtype)) {
    case kFloat64: return 1e-12;
    case kFloat32: return 5e-6;
    case kFloat16: return 3e-3;
    case kBFloat16: return 2.4e-2;
    default: return 0;
  }
}

Array random_array(const Input& input, DType dtype, uint64_t seed) {
  std::mt19937_64 engine(seed);
  const auto draw = [&](double low, double high) {
    return low + (high - low) * std::generate_canonical<double, 53>(engine);
  };
  return {input.sizes, [&](const Shape&) -> Complex {
            if (is_inexact(dtype)) return {draw(input.low, input.high), is_complex(dtype) ? draw(-1, 1) : 0};
            const double low = std::max(std::ceil(input.low), dtype <= kUInt8 ? 0 : -HUGE_VAL);
            return std::floor(draw(low, std::min(std::floor(input.high), dtype == kBool ? 1 : HUGE_VAL) + 1));
          }};
}

// Input i gets arrangement number `first_arrangement + i`, so that layouts are mixed.
Tensors make_inputs(const std::vector<Input>& sample, DType dtype, Device device, int first_arrangement = -1) {
  constexpr int kArrangements = 6;
  Tensors tensors;
  for (const Input& input : sample) {
    const auto arrangement =
        static_cast<Arrangement>(first_arrangement < 0 ? 0 : (first_arrangement + tensors.size()) % kArrangements);
    const DType type = input.dtype.value_or(dtype);
    tensors.push_back(random_array(input, type, tensors.size() + 1).to_tensor(type, device, arrangement));
    if (is_inexact(type) && input.has_gradient) tensors.back().requires_grad_();
  }
  return tensors;
}

// The same values, contiguous, in another floating dtype or on another device.
Tensors copies_of(const Tensors& tensors, DType dtype, Device device) {
  Tensors copies;
  for (const Tensor& tensor : tensors) {
    copies.push_back(Array(tensor)
                         .to_tensor(is_inexact(tensor.dtype()) ? dtype : tensor.dtype(), device)
                         .requires_grad_(tensor.requires_grad()));
  }
  return copies;
}

Tensors leaves_of(Tensors tensors) {
  std::erase_if(tensors, [](const Tensor& tensor) { return !tensor.requires_grad(); });
  return tensors;
}

Tensors gradients_of(const Tensors& outputs, const Tensors& inputs, Arrangement arrangement,
                     BackwardOptions options = {}) {
  const Tensors tracked = leaves_of(outputs);
  Tensors cotangents;
  for (const Tensor& output : tracked) {
    // Eighths, which every dtype holds exactly.
    const Array drawn = random_array({output.sizes()}, output.dtype(), 99);
    const Array values(output.sizes(), [&](const Shape& i) {
      return Complex(std::round(8 * drawn[i].real()), std::round(8 * drawn[i].imag())) / 8.0;
    });
    cotangents.push_back(values.to_tensor(output.dtype(), output.device(), arrangement));
  }
  return grad(tracked, leaves_of(inputs), cotangents, options);
}

// The outputs, and then any gradients.
Tensors results_of(const OpRecord& record, const Tensors& inputs, Arrangement cotangents = Arrangement::kContiguous) {
  manual_seed(0);
  Tensors results = record.run(inputs);
  if (!record.has_gradient || leaves_of(inputs).empty()) return results;
  for (const Tensor& gradient : gradients_of(results, inputs, cotangents)) results.push_back(gradient);
  return results;
}

std::string compare(const Tensors& actual, const Arrays& expected, double least_tolerance = 0) {
  if (actual.size() != expected.size()) return concat("there are ", actual.size(), " results, not ", expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    const double tolerance =
        is_inexact(actual[i].dtype()) ? std::max(tolerance_of(actual[i].dtype()), least_tolerance) : 0;
    if (const std::string problem = difference(Array(actual[i]), expected[i], tolerance); !problem.empty())
      return concat("result ", i, ": ", problem);
  }
  return "";
}

Arrays arrays_of(const Tensors& tensors) { return {tensors.begin(), tensors.end()}; }

// Runs `check` on each sample in each of the record's dtypes that is among `dtypes`.
std::string for_each_case(const OpRecord& record, DTypes dtypes,
                          const std::function<std::string(const std::vector<Input>&, DType)>& check) {
  set_vendor_kernels(record.prefers_vendor);
  for (const DType dtype : kAllDTypes) {
    for (size_t sample = 0; sample < record.samples.size() && (record.dtypes & dtypes & only(dtype)) != 0; ++sample) {
      std::string problem;
      try {
        problem = check(record.samples[sample], dtype);
      } catch (const Error& error) {
        problem = error.what();
      }
      if (!problem.empty()) return concat(record.name, ", sample ", sample, ", ", dtype, ": ", problem);
    }
  }
  return "";
}

// The widest type of each kind that the op takes.
DTypes exact_types(const OpRecord& record) {
  return only(kFloat64) | only(kComplex128) | ((record.dtypes & kInexact) == 0 ? only(kInt64) : 0);
}

std::string check_refusals(const OpRecord& record, Device device) {
  for (const DType dtype : kAllDTypes) {
    if ((record.dtypes & only(dtype)) != 0 || !record.refuses_other_dtypes) continue;
    try {
      record.run(make_inputs(record.samples[0], dtype, device));
      return concat(record.name, " accepts ", dtype, ", which its record does not list");
    } catch (const Error& error) {
      if (!std::string_view(error.what()).contains(name(dtype)))
        return concat("the refusal does not name ", dtype, ": ", error.what());
    }
  }
  return "";
}

class RecordTest : public FreshTest {
 public:
  RecordTest(OpRecord record, Check check, Device device)
      : record_(std::move(record)), check_(check), device_(device) {}

  void TestBody() override {
    if (device_.is_cuda()) {
      WEFT_NEEDS_GPU()
    }
    EXPECT_EQ(check_(record_, device_), "");
  }

 private:
  OpRecord record_;
  Check check_;
  Device device_;
};

}  // namespace

std::string check_forward(const OpRecord& record, Device device) {
  return check_refusals(record, device) +
         for_each_case(record, kEverything, [&](const std::vector<Input>& sample, DType dtype) {
           const Tensors inputs = make_inputs(sample, dtype, device);
           Arrays expected = record.oracle(arrays_of(inputs));
           manual_seed(0);
           const Tensors outputs = record.run(inputs);
           // Integers wrap, and bools saturate.
           for (size_t i = 0; i < std::min(outputs.size(), expected.size()); ++i) {
             if (!is_inexact(outputs[i].dtype())) expected[i] = Array(expected[i].to_tensor(outputs[i].dtype(), kCpu));
           }
           return compare(outputs, expected);
         });
}

std::string check_against_cpu(const OpRecord& record, Device device) {
  return for_each_case(record, exact_types(record), [&](const std::vector<Input>& sample, DType dtype) -> std::string {
    const Tensors inputs = make_inputs(sample, dtype, device);
    const TransferStats before = transfer_stats();
    record.run(inputs);
    if (transfer_stats() != before && !record.reads_its_size) return "it copied between devices";
    const Tensors actual = results_of(record, inputs), expected = results_of(record, make_inputs(sample, dtype, kCpu));
    for (size_t i = 0; i < actual.size(); ++i) {
      if (actual[i].device() != device) return concat("result ", i, " is on ", actual[i].device());
      if (actual[i].dtype() != expected[i].dtype() || !actual[i].layout().has_strides(expected[i].strides())) {
        return concat("result ", i, " has another dtype or other strides than on the CPU");
      }
    }
    return compare(actual, arrays_of(expected));
  });
}

std::string check_gradient(const OpRecord& record, Device device) {
  return for_each_case(
      record, only(kFloat64) | only(kComplex128), [&](const std::vector<Input>& sample, DType dtype) -> std::string {
        const Tensors inputs = make_inputs(sample, dtype, device);
        const auto is_empty = [](const Tensor& tensor) { return tensor.numel() == 0; };
        if (std::ranges::all_of(leaves_of(inputs), is_empty) || std::ranges::all_of(record.run(inputs), is_empty))
          return "";
        if (const GradcheckResult result = gradgradcheck(record.run, inputs); !result) return result.message;
        manual_seed(0);
        const Tensors composed =
            gradients_of(record.run(inputs), inputs, Arrangement::kContiguous, {.create_graph = true});
        const Tensors results = results_of(record, inputs);
        const std::string problem = compare(composed, Arrays(results.end() - std::ssize(composed), results.end()));
        return problem.empty() ? "" : "with create_graph, " + problem;
      });
}

std::string check_strided(const OpRecord& record, Device device) {
  // A GPU compiles kernels for each dtype and layout, so there only the libraries' separate paths get more dtypes.
  const DTypes more = device.is_cpu()                  ? exact_types(record) | only(kBFloat16)
                      : record.backends.cuda != "weft" ? only(kFloat64)
                                                       : 0;
  return for_each_case(record, (record.dtypes & kFloats) != 0 ? only(kFloat32) | more : exact_types(record),
                       [&](const std::vector<Input>& sample, DType dtype) -> std::string {
                         for (int first = 1; first <= static_cast<int>(Arrangement::kExpanded); ++first) {
                           const Tensors strided = make_inputs(sample, dtype, device, first);
                           const Arrays expected = arrays_of(results_of(record, copies_of(strided, dtype, device)));
                           const std::string problem =
                               compare(results_of(record, strided, static_cast<Arrangement>(first - 1)), expected);
                           if (!problem.empty()) return concat("arrangement ", first, ", ", problem);
                         }
                         return "";
                       });
}

std::string check_fast_paths(const OpRecord& record, Device device) {
  return for_each_case(
      record, only(kFloat32) | only(kFloat16) | only(kBFloat16),
      [&](const std::vector<Input>& sample, DType dtype) -> std::string {
        const Tensors inputs = make_inputs(sample, dtype, device);
        const Arrays expected = arrays_of(results_of(record, copies_of(inputs, kFloat64, kCpu)));
        const LaunchLog log;
        const Tensors actual = results_of(record, inputs);
        const Backends& backends = record.backends;
        bool has_run = backends.primitive.empty();
        for (const LaunchLog::Entry& entry : log.entries()) {
          const bool is_named = entry.primitive == backends.primitive;
          const std::string& wanted = device.is_cpu() ? backends.cpu : backends.cuda;
          const bool is_right = wanted.empty() || entry.backend == wanted || (entry.backend == "weft" && !is_named);
          if (!is_right) return concat(entry.primitive, " ran on ", entry.backend, ", not ", wanted);
          has_run = has_run || is_named;
        }
        return has_run ? compare(actual, expected, tolerance_of(dtype)) : concat(backends.primitive, " did not run");
      });
}

std::string check_compiled(const OpRecord& record, Device device) {
  return for_each_case(
      record, exact_types(record) | only(kBFloat16), [&](const std::vector<Input>& sample, DType dtype) {
        auto compiled =
            compile([&](const Tensors& inputs) { return results_of(record, inputs); }, {.poison_temporaries = true});
        const Tensors inputs = make_inputs(sample, dtype, device, dtype == kFloat64 ? -1 : 1);
        const Arrays expected = arrays_of(results_of(record, inputs));
        const std::string problem = compare(compiled(inputs), expected);
        return problem + compare(compiled(inputs), expected);
      });
}

bool register_op_tests(const char* suite, const std::vector<OpRecord>& records) {
  for (const OpRecord& record : records) {
    const auto add = [&](const char* check_name, Check check, Device device) {
      const std::string name = concat(record.name, '/', check_name, device.is_cpu() ? "/cpu" : "/cuda");
      ::testing::RegisterTest(suite, name.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                              [=] { return new RecordTest(record, check, device); });
    };
    for (const Device device : {kCpu, kCuda}) {
      add("forward", check_forward, device);
      add("compiled", check_compiled, device);
      add("strided", check_strided, device);
      if (record.has_gradient) add("gradient", check_gradient, device);
      if ((record.dtypes & kFloats) != 0) add("fast_paths", check_fast_paths, device);
    }
    add("against_cpu", check_against_cpu, kCuda);
  }
  return true;
}

}  // namespace weft::testing
