#include "weft/kernels/listing.h"

#include <map>

#include "weft/core/error.h"

namespace weft::kernels {

std::string listing(const Program& program) {
  using enum Op;
  static const std::map<Op, std::string_view> kNames = {{kLiteral, "literal"},
                                                        {kConstant, "constant"},
                                                        {kScalar, "scalar"},
                                                        {kFaulted, "faulted"},
                                                        {kIndex, "index"},
                                                        {kLoad, "load"},
                                                        {kGather, "gather"},
                                                        {kCast, "cast"},
                                                        {kWhere, "where"},
                                                        {kRequire, "require"},
                                                        {kSum, "sum"},
                                                        {kProd, "prod"},
                                                        {kMax, "amax"},
                                                        {kMin, "amin"},
                                                        {kSquaredDeviations, "squared_deviations"},
                                                        {kSumExp, "sum_exp"},
                                                        {kArgMax, "argmax"},
                                                        {kStore, "store"},
                                                        {kScatter, "scatter"},
                                                        {kScatterAdd, "scatter_add"}};
  std::ostringstream out;
  out << "over " << program.sizes << ", keeping " << reduced_sizes(program.sizes, program.reduced, true) << ":\n";
  for (const Node& node : program.nodes) {
    out << "  v" << &node - program.nodes.data() << ": " << node.dtype << " = "
        << (kNames.contains(node.op) ? kNames.at(node.op) : info(node.op).function);
    if (node.op <= kScalar) out << ' ' << node.value;
    for (const int arg : node.args) out << (arg == Node::kNone ? "" : concat(" v", arg));
    if (node.access != Node::kNone) {
      const Access& access = program.accesses[node.access];
      out << (node.op == kIndex ? "" : concat(" t", access.operand)) << " at " << access.offset << " + "
          << access.strides;
    }
    out << '\n';
  }
  return out.str();
}

}  // namespace weft::kernels
