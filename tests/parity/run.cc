// Runs files of conformance cases, whose format docs/testing.md describes, as given, strided and compiled.

#include <atomic>
#include <print>
#include <thread>

#include "weft/tests/parity/ops.h"
#include "weft/tools/command_line.h"
#include "weft/weft.h"

namespace weft::testing {
namespace {

struct Variant {
  const char* label;
  std::optional<int> first_arrangement;
  bool is_compiled = false;
};

constexpr std::array<Variant, 4> kVariants = {{{""}, {" (strided)", 0}, {" (strided)", 1}, {" (compiled)", {}, true}}};

Tensors call_op(const std::string& op, const Arguments& arguments) {
  static const std::array kTables = {tensor_ops(), nn_ops(), linalg_ops()};
  for (const OpTable& table : kTables) {
    if (table.contains(op)) return table.at(op)(arguments);
  }
  fail(op, "is not an op that the runner knows");
}

class CaseRunner {
 public:
  CaseRunner(const io::Safetensors& file, const Json& one_case, Device device)
      : file_(file), case_(one_case), device_(device) {}

  // Throws at the first difference.
  void run(const Variant& variant) const {
    const Arguments arguments(file_, case_, device_, variant.first_arrangement);
    const auto compute = [&] { return results_of(arguments); };
    for (const auto& [name, tensors] :
         variant.is_compiled ? compile(compute, {.poison_temporaries = true})() : compute()) {
      const Json& expected = name.empty() ? case_.at("outputs") : case_["grads"][name];
      expect_all(name.empty() ? "output" : "gradient of " + name, tensors,
                 expected.is_array() ? expected : Json::array({expected}));
    }
  }

 private:
  // The outputs under "", and each gradient under its argument's name.
  std::map<std::string, Tensors> results_of(const Arguments& arguments) const {
    std::map<std::string, Tensors> results;
    const Tensors& outputs = results[""] = call_op(case_.at("op"), arguments);
    if (!case_.contains("grads")) return results;
    Tensors tracked, cotangents;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Json& cotangent = case_.at("cotangents").at(i);
      if (cotangent.is_null()) continue;
      tracked.push_back(outputs[i]);
      cotangents.push_back(stored_tensor(file_, cotangent).to(device_));
    }
    for (const auto& [name, expected] : case_["grads"].items())
      results[name] = grad(tracked, arguments.tensors(name), cotangents, {.retain_graph = true});
    return results;
  }

  void expect_all(const std::string& what, const Tensors& actual, const Json& stored) const {
    if (actual.size() != stored.size()) fail(what, "there are ", actual.size(), ", not ", stored.size());
    for (size_t i = 0; i < actual.size(); ++i) {
      const Tensor expected = stored_tensor(file_, stored[i]);
      if (actual[i].dtype() != expected.dtype() || actual[i].device() != device_) {
        fail(what, "it is ", actual[i].dtype(), " on ", actual[i].device(), ", not ", expected.dtype(), " on ",
             device_);
      }
      const bool is_exact = !is_inexact(expected.dtype());
      const std::string problem =
          difference(Array(actual[i]), Array(expected), is_exact ? 0 : case_.at("tolerance").get<double>());
      if (!problem.empty()) fail(what, problem);
      if (is_exact && actual[i].to_vector<int64_t>() != expected.to_vector<int64_t>())
        fail(what, "an integer differs in its low bits");
    }
  }

  const io::Safetensors& file_;
  const Json& case_;
  Device device_;
};

// Empty if the case passes.
std::string failure_of(const io::Safetensors& file, const Json& cases, size_t number, Device device) {
  std::string name = concat("case ", number);
  const Variant* variant = kVariants.begin();
  try {
    name = cases.at(number).at("name");
    const CaseRunner runner(file, cases[number], device);
    for (; variant != kVariants.end(); ++variant) runner.run(*variant);
    return "";
  } catch (const std::exception& error) {
    return concat("FAILED ", name, variant->label, ": ", error.what(), '\n');
  }
}

struct Tally {
  int passed = 0, failed = 0;
};

void run_file(const std::string& path, Device device, Tally& tally) {
  const io::Safetensors file = io::load_safetensors(path);
  if (!file.metadata.contains("cases")) fail("parity", "the file has no \"cases\" in its metadata");
  const Json cases = Json::parse(file.metadata.at("cases"));
  // On a GPU most of the time goes to compiling kernels, which threads do at once.
  std::vector<std::string> failures(cases.size());
  std::atomic<size_t> next = 0;
  std::vector<std::jthread> threads(device.is_cpu() ? 1 : std::thread::hardware_concurrency());
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (size_t i = next++; i < cases.size(); i = next++) failures[i] = failure_of(file, cases, i, device);
    });
  }
  threads.clear();
  for (const std::string& failure : failures) {
    std::print("{}", failure);
    ++(failure.empty() ? tally.passed : tally.failed);
  }
}

}  // namespace
}  // namespace weft::testing

int main(int argc, char** argv) try {
  CLI::App app("Compares Weft with stored results of PyTorch.");
  std::string device_name = "cpu";
  std::vector<std::string> paths;
  app.add_option("--device", device_name)->capture_default_str();
  app.add_option("files", paths)->required();
  weft::tools::parse_command_line(app, argc, argv);
  const weft::Device device = weft::Device::parse(device_name);
  weft::testing::Tally tally;
  for (const std::string& path : paths) {
    try {
      weft::testing::run_file(path, device, tally);
    } catch (const std::exception& error) {
      std::println("FAILED {}: {}", path, error.what());
      ++tally.failed;
    }
  }
  std::println("{} passed, {} failed", tally.passed, tally.failed);
  return tally.failed == 0 && tally.passed > 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::println(stderr, "{}", error.what());
  return 1;
}
