#include "weft/kernels/cuda/generator.h"

#include <bit>
#include <format>
#include <limits>
#include <utility>

#include "weft/kernels/cuda/indexing.h"
#include "weft/kernels/cuda/kernel.h"
#include "weft/kernels/expr.h"
#include "weft/kernels/generated_source.h"

namespace weft::kernels::cuda {
namespace {

using Source = Parameters::Source;

// Bit patterns, because NVRTC has no names for infinity and NaN.
std::string literal(const Scalar& value, DType dtype) {
  switch (dtype) {
    case kBool: return value.to<bool>() ? "true" : "false";
    case kFloat32: return std::format("__uint_as_float({:#x}U)", std::bit_cast<uint32_t>(value.to<float>()));
    case kFloat64: return std::format("__longlong_as_double({:#x}ULL)", std::bit_cast<uint64_t>(value.to<double>()));
    case kComplex64:
    case kComplex128: {
      const auto number = value.to<std::complex<double>>();
      return std::format("{}{{{}, {}}}", type_name(dtype), literal(number.real(), real_type(dtype)),
                         literal(number.imag(), real_type(dtype)));
    }
    default: return std::format("{}({:#x}ULL)", type_name(dtype), value.to<uint64_t>());
  }
}

// Whether the node's value cannot be negative, 0 or subnormal.
bool has_normal_floor(const Program& program, const Node& node) {
  if (node.op != Op::kMaximum) return false;
  const Node& floor = program.nodes[node.args[1]];
  return floor.op == Op::kLiteral && floor.value.to<float>() >= std::numeric_limits<float>::min();
}

// One of reduce.cuh's states.
struct Reducer {
  std::string type, identity;
  int most_bytes;
};

Reducer reducer_for(const Program& program, const Node& node) {
  const DType dtype = program.nodes[node.args[0]].dtype;
  const std::string_view type = type_name(dtype);
  const std::string lowest = is_complex(dtype) ? "" : literal(identity_of(Op::kMax, dtype), dtype);
  const auto fold = [&](std::string_view function) -> Reducer {
    const bool is_quick = dtype == kFloat32 && (node.op == Op::kMax || node.op == Op::kMin);
    return {is_quick ? std::format("Fold<float, quick_{}>", function)
                     : std::format("Fold<{0}, math::{1}<{0}>>", type, function),
            literal(identity_of(node.op, dtype), dtype), itemsize(dtype)};
  };
  switch (node.op) {
    case Op::kSum: return fold("add");
    case Op::kProd: return fold("mul");
    case Op::kMax: return fold("maximum");
    case Op::kMin: return fold("minimum");
    case Op::kSquaredDeviations: return {std::format("SquaredDeviations<{}>", type), "", 4 * itemsize(dtype)};
    case Op::kSumExp: return {std::format("SumExp<{}>", type), lowest, 2 * itemsize(dtype)};
    default:
      return {std::format("ArgMax<{}, {}>", type, type_name(node.dtype)),
              lowest + ", " + literal(identity_of(Op::kMin, node.dtype), node.dtype),
              2 * std::max(itemsize(dtype), itemsize(node.dtype))};
  }
}

// Places in the workspace, shared by the kernels of one program.
struct Workspace {
  int64_t reserve(int64_t wanted) { return std::exchange(bytes, bytes + ceil_div(wanted, 256) * 256); }

  int64_t bytes = 0;
  // Of each reduction that an earlier kernel finished.
  std::map<int, int64_t> results;
};

// Writes one kernel. Node i becomes the array v<i>[slots][lanes], of length 1 where the node does not vary.
class KernelWriter {
 public:
  KernelWriter(const Program& program, const Geometry& geometry, const Passes& passes, Workspace& workspace)
      : program_(program),
        g_(geometry),
        passes_(passes),
        workspace_(workspace),
        indexing_(program, geometry, parameters_),
        has_lanes_(varies_along(program, geometry.inner_axis(), !geometry.space.swept_is_inner)),
        ends_as_half_(ends_as_half(program)),
        is_defined_(program.nodes.size()),
        kept_lanes_(geometry.space.swept_is_inner ? 1 : geometry.lanes) {}

  GeneratedKernel write(size_t first_pass, size_t end_pass) && {
    for (int node = 0; node < std::ssize(program_.nodes); ++node) {
      if (program_.nodes[node].op == Op::kPartialSum)
        line("{} v{}[{}][{}] = {{}};", type_name(program_.nodes[node].dtype), node, g_.slots, g_.lanes);
    }
    code_ += indexing_.locate_kept();
    if (g_.is_resident) code_ += indexing_.open_sweep();
    // Issuing every load before any arithmetic keeps them in flight together.
    for (size_t pass = first_pass; g_.is_resident && pass < end_pass; ++pass) define_loads(passes_.sweeps[pass]);
    for (size_t pass = first_pass; pass < end_pass; ++pass)
      sweep(passes_.sweeps[pass], pass + 1 == passes_.sweeps.size());
    if (end_pass == passes_.sweeps.size()) write_kept();
    if (g_.is_resident) code_ += "}\n";
    if (g_.parts > 0) code_ += "}\n";
    if (shared_bytes_ > 0)
      code_ = std::format("__shared__ Pack<double, 2> shared[{}];\n", ceil_div(shared_bytes_, 16)) + code_;
    const std::string declarations = std::format("using Index = {};\nstruct Parameters {{\n{}}};\n",
                                                 g_.needs_wide_indices ? "int64" : "int", parameters_.declarations());
    return {declarations, code_, parameters_, g_.threads(), g_.blocks(), g_.blocks_per_multiprocessor};
  }

 private:
  template <class... Args>
  void line(std::format_string<Args...> text, Args&&... args) {
    code_ += std::format(text, std::forward<Args>(args)...) + '\n';
  }

  int slots_of(int node) const { return passes_.is_swept[node] ? g_.slots : 1; }
  int lanes_of(int node) const { return has_lanes_[node] ? g_.lanes : 1; }
  std::string at(int node) const {
    return std::format("v{}[{}][{}]", node, passes_.is_swept[node] ? "u" : "0", has_lanes_[node] ? "l" : "0");
  }
  std::string valid(int node) const {
    const std::string lanes = passes_.is_swept[node] ? "valid[u]" : "kept_valid";
    return has_lanes_[node] ? lanes : std::format("int({} > 0)", lanes);
  }
  std::string offset(int node) const {
    return std::format("{}[{}]{}", passes_.is_swept[node] ? "offset" : "kept_offset", program_.nodes[node].access,
                       passes_.is_swept[node] ? "[u]" : "");
  }
  std::string operand(int node) {
    const Access& access = program_.accesses[program_.nodes[node].access];
    std::string& name = operands_[access.operand];
    if (name.empty())
      name = parameters_.bound(std::format("{}*", type_name(access.dtype)), Source::kOperand, access.operand);
    return name;
  }
  std::string address(int node) { return std::format("{} + {}", operand(node), offset(node)); }
  bool is_bits(int node) const { return program_.accesses[program_.nodes[node].access].is_bits; }
  std::string lane_stride(int node) { return indexing_.lane_stride(program_.nodes[node].access); }
  bool packed(int node) const {
    return is_packed(program_, g_.space, program_.nodes[node].access, g_.inner_axis(), lanes_of(node));
  }
  // The element that a gather or scatter picks for lane l.
  std::string picked(int node, int position) {
    const std::string granule = parameters_.fixed("int64", program_.accesses[program_.nodes[node].access].granule);
    const std::string first = address(node);
    return std::format("({} + l * {} + {} * {})", first, lane_stride(node), at(position), granule);
  }

  // Calls visit on each node that `roots` need and that has no value yet, arguments first.
  template <class Visit>
  void for_each_needed(const std::vector<int>& roots, const Visit& visit) {
    std::vector<bool> needed(program_.nodes.size());
    const auto need_args = [&](int node) {
      for (const int arg : program_.nodes[node].args) {
        if (arg != Node::kNone && !is_defined_[arg]) needed[arg] = true;
      }
    };
    for (const int root : roots) need_args(root);
    for (int node = static_cast<int>(needed.size()) - 1; node >= 0; --node) {
      if (needed[node] && !is_reduction(program_.nodes[node].op)) need_args(node);
    }
    for (int node = 0; node < std::ssize(needed); ++node) {
      if (needed[node]) visit(node);
    }
  }

  void define_loads(const std::vector<int>& roots) {
    for_each_needed(roots, [&](int node) {
      if (program_.nodes[node].op == Op::kLoad && program_.nodes[node].args[0] == Node::kNone) define(node);
    });
  }

  void define_all(const std::vector<int>& roots) {
    define_loads(roots);
    for_each_needed(roots, [&](int node) { define(node); });
  }

  void declare(int node) {
    is_defined_[node] = true;
    line("{} v{}[{}][{}];", type_name(program_.nodes[node].dtype), node, slots_of(node), lanes_of(node));
  }

  void define(int number) {
    const Node& node = program_.nodes[number];
    declare(number);
    const int slots = slots_of(number), lanes = lanes_of(number);
    if (node.op == Op::kLoad && is_bits(number)) {
      line("EACH({}, 1) load_bits(v{}[u], {}, {}, {});", slots, number, operand(number), offset(number), valid(number));
    } else if (node.op == Op::kLoad && g_.has_adjacent_slots && passes_.is_swept[number] &&
               g_.swept_count % slots == 0 && is_packed(program_, g_.space, node.access, g_.space.swept[0], slots)) {
      const std::string first = address(number);
      line("EACH(1, 1) load_transposed(v{}, {}, {}, {});", number, first, lane_stride(number), valid(number));
    } else if (node.op == Op::kLoad) {
      const std::string first = address(number);
      const int needed = node.args[0];
      const std::string skip =
          needed == Node::kNone ? "" : std::format("!any(v{}[{}]) ? 0 : ", needed, slots_of(needed) > 1 ? "u" : "0");
      line("EACH({}, 1) load<{}, {}>(v{}[u], {}, {}, {}{});", slots, packed(number), g_.is_ragged, number, first,
           lane_stride(number), skip, valid(number));
    } else if (node.op == Op::kGather && !has_lanes_[node.args[0]]) {
      const std::string first = picked(number, node.args[0]);
      line("EACH({}, 1) load<{}, {}>(v{}[u], {}, {}, {} < 0 ? 0 : {});", slots, packed(number), g_.is_ragged, number,
           first, lane_stride(number), at(node.args[0]), valid(number));
    } else if (node.op == Op::kCast && is_half(node.dtype) && program_.nodes[node.args[0]].dtype == kFloat32 &&
               lanes % 2 == 0) {
      line("EACH({}, 1) narrow(v{}[u], v{}[u]);", slots, number, node.args[0]);
    } else {
      line("EACH({}, {}) {} = {};", slots, lanes, at(number), expression(number));
    }
  }

  // Whether tile.cuh's shorter function of that name is as good here.
  bool has_quick_form(int number) const {
    const Node& node = program_.nodes[number];
    if (node.dtype != kFloat32) return false;
    switch (node.op) {
      case Op::kAbs:
      case Op::kMaximum:
      case Op::kMinimum: return true;
      case Op::kExp: return ends_as_half_[number];
      case Op::kRsqrt: return has_normal_floor(program_, program_.nodes[node.args[0]]);
      default: return false;
    }
  }

  std::string expression(int number) {
    const Node& node = program_.nodes[number];
    const std::string_view type = type_name(node.dtype);
    if (is_reduction(node.op)) {
      const std::string results =
          parameters_.bound(std::format("{}*", type), Source::kWorkspace, workspace_.results.at(number));
      return std::format("l < kept_valid ? {}[kept * {} + l] : math::cast<{}>(0)", results, kept_lanes_, type);
    }
    std::string args;
    for (const int arg : node.args) args += arg == Node::kNone ? "" : (args.empty() ? "" : ", ") + at(arg);
    const auto text = [&](const char* address) {
      return parameters_.fixed("const char*", reinterpret_cast<intptr_t>(address));
    };
    if (has_quick_form(number)) return std::format("quick_{}({})", info(node.op).function, args);
    if (node.op == Op::kDiv && ends_as_half_[number] && program_.nodes[node.args[0]].op == Op::kLiteral &&
        program_.nodes[node.args[0]].value.to<double>() == 1)
      return std::format("quick_reciprocal({})", at(node.args[1]));
    // Widening first lets the lanes share any multiplication of the index, such as the one that starts a random draw.
    if (node.op == Op::kCast && node.dtype == kInt64 && program_.nodes[node.args[0]].op == Op::kIndex)
      return std::format("int64({}) + l * {}", offset(node.args[0]), lane_stride(node.args[0]));
    switch (node.op) {
      case Op::kLiteral: return literal(node.value, node.dtype);
      case Op::kConstant: return parameters_.fixed(node.dtype, node.value);
      case Op::kScalar: return parameters_.scalar(node.dtype, node.value.to<int>());
      case Op::kFaulted: return parameters_.bound("FaultFlag*", Source::kFaultFlag) + "->raised != 0";
      case Op::kIndex: return std::format("{} + l * {}", offset(number), lane_stride(number));
      case Op::kGather:
        return std::format("l < {} && {} >= 0 ? *{} : math::cast<{}>(0)", valid(number), args,
                           picked(number, node.args[0]), type);
      case Op::kCast: return std::format("math::cast<{}>({})", type, args);
      case Op::kWhere: return std::format("math::where({})", args);
      case Op::kRequire: {
        const std::string flag = parameters_.bound("FaultFlag*", Source::kFaultFlag), op = text(node.op_name);
        return std::format("require({}, l < {}, {}, {}, {})", args, valid(number), flag, op, text(node.message));
      }
      default: return std::format("{}::{}({})", is_library_op(node.op) ? "" : "math", info(node.op).function, args);
    }
  }

  void write_node(int number) {
    const Node& node = program_.nodes[number];
    const int slots = slots_of(number), lanes = passes_.is_swept[number] ? g_.lanes : kept_lanes_;
    const std::string_view count = passes_.is_swept[number] ? "valid[u]" : "kept_valid";
    if (is_scatter(node.op)) {
      const std::string target = picked(number, node.args[1]), value = at(node.args[0]);
      line("EACH({}, {}) if (l < {} && {} >= 0) {};", slots, lanes, count, at(node.args[1]),
           node.op == Op::kScatter ? std::format("*{} = {}", target, value)
                                   : std::format("atomic_add({}, {})", target, value));
      return;
    }
    if (node.op == Op::kPartialSum) {
      line("EACH({}, {}) if (l < valid[u]) v{}[u][l] += {};", slots, lanes, number, at(node.args[0]));
      const std::string first = address(number);
      const std::string granule = parameters_.fixed("int64", program_.accesses[node.access].granule);
      return line("if (turn == 0) EACH({}, 1) store<{}>(v{}[u], {} + part * {}, {}, valid[u]);", slots, packed(number),
                  number, first, granule, lane_stride(number));
    }
    line("{} v{}[{}][{}];", type_name(node.dtype), number, slots, lanes);
    line("EACH({}, {}) v{}[u][l] = {};", slots, lanes, number, at(node.args[0]));
    if (is_bits(number))
      return line("EACH({}, 1) store_bits(v{}[u], {}, {}, {});", slots, number, operand(number), offset(number), count);
    const std::string first = address(number);
    line("EACH({}, 1) store<{}>(v{}[u], {}, {}, {});", slots,
         is_packed(program_, g_.space, node.access, g_.inner_axis(), lanes), number, first, lane_stride(number), count);
  }

  void sweep(const std::vector<int>& roots, bool is_last) {
    std::vector<int> reductions;
    for (const int root : roots) {
      if (!is_reduction(program_.nodes[root].op)) continue;
      reductions.push_back(root);
      line("{} r{}[{}];", reducer_for(program_, program_.nodes[root]).type, root, kept_lanes_);
      reset(root);
    }
    if (!g_.is_resident) {
      for_each_needed(roots, [&](int node) {
        if (!passes_.is_swept[node]) define(node);
      });
      code_ += indexing_.open_sweep(!reductions.empty());
    }
    const std::vector<bool> defined_outside = is_defined_;
    define_all(roots);
    for (const int root : roots) is_write(program_.nodes[root].op) ? write_node(root) : accumulate(root);
    if (!g_.is_resident) {
      code_ += "}\n";
      is_defined_ = defined_outside;
    }
    if (g_.splits == 1) {
      for (const int root : reductions) merge("merge", root);
    } else if (!reductions.empty()) {
      merge_across_blocks(reductions);
    }
    for (const int root : reductions) publish(root, g_.splits > 1 && !is_last);
  }

  void reset(int reduction) {
    line("EACH(1, {}) r{}[l] = {{{}}};", kept_lanes_, reduction,
         reducer_for(program_, program_.nodes[reduction]).identity);
  }

  void accumulate(int reduction) {
    const Node& node = program_.nodes[reduction];
    if (const int x = node.args[0]; node.op == Op::kSumExp && kept_lanes_ == 1 && has_lanes_[x] && passes_.is_swept[x])
      return line("r{}[0].add_all(v{}, valid);", reduction, x);
    if (const int x = node.args[0];
        node.op == Op::kSquaredDeviations && has_lanes_[x] && passes_.is_swept[x] && (kept_lanes_ > 1 || !g_.is_ragged))
      return line("EACH(1, {}) r{}[{}].add_lane(v{}, l, valid);", g_.lanes, reduction, kept_lanes_ > 1 ? "l" : "0", x);
    const std::string position = node.op == Op::kArgMax ? ", " + at(node.args[1]) : "";
    // One test for all lanes, where that is enough, lets them share work such as Welford's division.
    line("EACH({}, {}) if ({} < valid[u]) r{}[{}].add({}{});", g_.slots, g_.lanes, g_.is_ragged ? "l" : "0", reduction,
         kept_lanes_ > 1 ? "l" : "0", at(node.args[0]), position);
  }

  // Calls a function of reduce.cuh's Rows or Columns.
  void merge(std::string_view function, int reduction, std::string_view more_arguments = "") {
    const Reducer reducer = reducer_for(program_, program_.nodes[reduction]);
    const bool has_rows = g_.space.swept_is_inner;
    shared_bytes_ = std::max<int64_t>(shared_bytes_,
                                      (has_rows ? g_.threads() / 32 : g_.threads() * kept_lanes_) * reducer.most_bytes);
    const std::string threads =
        has_rows ? std::format("Rows<{}>", g_.swept_threads)
                 : std::format("Columns<{}, {}, {}>", g_.kept_threads, g_.swept_threads, kept_lanes_);
    line("{}::{}(r{}, {}{{{}}}, shared{});", threads, function, reduction, reducer.type, reducer.identity,
         more_arguments);
  }

  // Each block leaves its results in the workspace, and the last one to finish merges them and goes on alone.
  void merge_across_blocks(const std::vector<int>& reductions) {
    const int per_block = g_.kept_threads * kept_lanes_;
    const std::string stride = parameters_.fixed("Index", g_.kept_blocks() * per_block);
    std::map<int, std::string> parts;
    for (const int root : reductions) {
      const Reducer reducer = reducer_for(program_, program_.nodes[root]);
      const int64_t place = workspace_.reserve(g_.blocks() * per_block * reducer.most_bytes);
      parts[root] = std::format("{} + kept_block * {}",
                                parameters_.bound(reducer.type + "*", Source::kWorkspace, place), per_block);
      merge("share", root, std::format(", {} + split * {}", parts[root], stride));
    }
    line("if (!is_last_to_arrive({} + kept_block, {})) return;", parameters_.bound("unsigned*", Source::kArrivals),
         indexing_.splits());
    for (const int root : reductions)
      merge("merge_shared", root, std::format(", {}, {}, {}", parts[root], indexing_.splits(), stride));
    is_only_block_ = true;
  }

  void publish(int reduction, bool to_later_kernels) {
    const DType dtype = program_.nodes[reduction].dtype;
    declare(reduction);
    line("EACH(1, {0}) v{1}[0][l] = r{1}[l].result();", kept_lanes_, reduction);
    if (!to_later_kernels) return;
    const int64_t place = workspace_.results[reduction] =
        workspace_.reserve(g_.kept_count * kept_lanes_ * itemsize(dtype));
    line("if (swept_thread == 0) EACH(1, {0}) if (l < kept_valid) {1}[kept * {0} + l] = v{2}[0][l];", kept_lanes_,
         parameters_.bound(std::format("{}*", type_name(dtype)), Source::kWorkspace, place), reduction);
  }

  void write_kept() {
    if (passes_.kept_writes.empty()) return;
    line("if (swept_thread == 0{}) {{", is_only_block_ ? "" : " && split == 0");
    define_all(passes_.kept_writes);
    for (const int root : passes_.kept_writes) write_node(root);
    line("}}");
  }

  const Program& program_;
  const Geometry& g_;
  const Passes& passes_;
  Workspace& workspace_;
  Parameters parameters_;
  Indexing indexing_;
  const std::vector<bool> has_lanes_, ends_as_half_;
  std::vector<bool> is_defined_;
  const int kept_lanes_;
  std::map<int, std::string> operands_;
  std::string code_;
  int64_t shared_bytes_ = 0;
  bool is_only_block_ = false;
};

}  // namespace

Generated generate(const Program& whole, const Target& target) {
  const Geometry geometry = choose_geometry(whole, target);
  // With a row in registers, two plain passes are cheaper than one compound pass.
  const Program program = geometry.is_resident ? split_compound_reductions(whole) : whole;
  Passes passes = plan_passes(program, geometry.space);
  const bool may_store_early = target.knows_aliasing && geometry.splits > 1 && passes.sweeps.size() == 2;
  const Program later = may_store_early ? store_early(program, passes) : program;
  const size_t per_kernel = geometry.splits > 1 ? 1 : passes.sweeps.size();
  Workspace workspace;
  Generated generated;
  for (size_t pass = 0; pass < passes.sweeps.size(); pass += per_kernel) {
    const bool only_writes = pass > 0 && !is_reduction(program.nodes[passes.sweeps[pass][0]].op);
    const Geometry own = only_writes ? choose_writing_geometry(later, passes, geometry.lanes, target) : geometry;
    generated.kernels.push_back(
        KernelWriter(pass == 0 ? program : later, own, passes, workspace).write(pass, pass + per_kernel));
  }
  generated.workspace_bytes = workspace.bytes;
  if (workspace.bytes > 0) generated.counter_bytes = geometry.kept_blocks() * sizeof(unsigned);
  return generated;
}

std::string source_of(const char* name, const GeneratedKernel& kernel, int segments) {
  const std::string definitions = std::format(
      "{0}namespace weft {{\n{1}struct Arguments {{\n  int64 first_block[{2}];\n  Parameters of[{2}];\n}};\n}}",
      embedded::kGenerated, kernel.declarations, segments);
  const std::string selection = std::format(
      "int segment = 0;\n"
      "_Pragma(\"unroll\") for (int half = {0} / 2; half > 0; half /= 2) "
      "segment += blockIdx.x >= args.first_block[segment + half] ? half : 0;\n"
      "const Parameters& p = args.of[segment];\n"
      "const unsigned block = blockIdx.x - ({0} > 1 ? args.first_block[segment] : 0);\n",
      segments);
  return kernel_source(name, definitions, "Arguments", selection + kernel.body, kernel.threads,
                       kernel.blocks_per_multiprocessor);
}

}  // namespace weft::kernels::cuda
