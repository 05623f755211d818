#pragma once

// One record describes an op, and drives every generic check of it on each device.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "weft/gradcheck/gradcheck.h"
#include "weft/tests/array.h"

namespace weft::testing {

using Arrays = std::vector<Array>;

// A set of dtypes.
using DTypes = unsigned;
constexpr DTypes only(DType dtype) { return 1U << static_cast<int>(dtype); }
inline constexpr DTypes kBools = only(kBool), kIntegers = only(kUInt8) | only(kInt32) | only(kInt64),
                        kFloats = only(kFloat16) | only(kBFloat16) | only(kFloat32) | only(kFloat64),
                        kComplexes = only(kComplex64) | only(kComplex128), kReals = kIntegers | kFloats,
                        kOrdered = kBools | kReals, kInexact = kFloats | kComplexes, kNumbers = kIntegers | kInexact,
                        kEverything = kBools | kNumbers;

// Random values from `low` to `high`, of the dtype under test.
struct Input {
  Shape sizes;
  double low = -2, high = 2;
  // For an index or a mask.
  std::optional<DType> dtype = {};
  bool has_gradient = true;
};

inline Input indices(const Shape& sizes, int64_t count) { return {sizes, 0, static_cast<double>(count - 1), kInt64}; }
inline Input mask(const Shape& sizes) { return {sizes, 0, 1, kBool}; }

// A function from a list to a list, or to a single T.
template <class T>
class ListFunction : public std::function<std::vector<T>(const std::vector<T>&)> {
 public:
  template <std::invocable<const std::vector<T>&> Function>
  ListFunction(const Function& function)
      : std::function<std::vector<T>(const std::vector<T>&)>(
            [function](const std::vector<T>& args) { return std::vector<T>{function(args)}; }) {}
};

// Who must run a primitive in float32 and the half types. An empty name allows anyone.
struct Backends {
  std::string primitive, cpu = "weft", cuda = "weft";
};

inline const Backends kAnyBackend{"", "", ""};

struct OpRecord {
  // The function, and after a slash any variant: "sum/keepdim".
  std::string name;
  DTypes dtypes;
  ListFunction<Tensor> run;
  // Plain loops or Eigen in double precision, never the code under test.
  ListFunction<Array> oracle;
  // The inputs of each call.
  std::vector<std::vector<Input>> samples;
  bool has_gradient = true;
  // By default every launch must be Weft's own.
  Backends backends = {};
  // Whether to run under set_vendor_kernels(true).
  bool prefers_vendor = false;
  // Whether the op must throw, naming the dtype, for any that is not listed.
  bool refuses_other_dtypes = true;
  // Whether the result's shape depends on values, which the host must then read.
  bool reads_its_size = false;
};

// Each check returns an empty string, or what went wrong.
using Check = std::string (*)(const OpRecord&, Device);

// In every dtype, against the oracle.
std::string check_forward(const OpRecord& record, Device device);
// Against the CPU, with the result on the device and no transfer on the way.
std::string check_against_cpu(const OpRecord& record, Device device);
// First and second derivatives against finite differences.
std::string check_gradient(const OpRecord& record, Device device);
// Forward and backward on every Arrangement, mixed, against contiguous copies.
std::string check_strided(const OpRecord& record, Device device);
// Forward and backward in float32 and the half types against float64, on the expected back end.
std::string check_fast_paths(const OpRecord& record, Device device);

// Forward and backward inside compile(), twice and with poisoned temporaries, against eager.
std::string check_compiled(const OpRecord& record, Device device);

// Registers a test for each record, check and device. Call it from a static initializer.
bool register_op_tests(const char* suite, const std::vector<OpRecord>& records);

}  // namespace weft::testing
