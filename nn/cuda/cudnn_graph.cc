#include "weft/nn/cuda/cudnn_graph.h"

namespace weft::nn::cuda {
namespace {

using Value = Graph::Value;

constexpr int64_t kFirstTemporary = 1000;
constexpr bool kYes = true;

Shape swapped(const Shape& shape) { return {shape[0], shape[1], shape[3], shape[2]}; }

}  // namespace

const OperandSpec& Graph::spec(size_t position) const {
  const size_t inputs = signature_.inputs.size();
  return position < inputs ? signature_.inputs[position] : signature_.outputs[position - inputs];
}

Value Graph::operand(size_t position, bool transposed) const {
  const OperandSpec& given = spec(position);
  Shape sizes = given.sizes(), strides = given.strides();
  // cuDNN reads meaning into the strides of dimensions of size 1 too.
  for (int dim = 3; dim >= 0; --dim) {
    if (sizes[dim] == 1)
      strides[dim] = dim == 3 ? 1 : std::max({strides[3] * sizes[3], strides[2] * sizes[2], strides[1] * sizes[1]});
  }
  if (transposed) std::tie(sizes, strides) = std::pair(swapped(sizes), swapped(strides));
  return {sizes, strides, start_tensor(given.dtype, sizes, strides, position, given.alignment).finalize()};
}

Value Graph::constant(double value) {
  const size_t identifier = signature_.inputs.size() + signature_.outputs.size() + graph_.constants.size();
  graph_.constants.push_back({static_cast<float>(value)});
  const Shape ones{1, 1, 1, 1};
  return {ones, ones,
          start_tensor(kFloat32, ones, ones, identifier, kMaxAlignment)
              .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, &kYes)
              .finalize()};
}

Value Graph::temporary(const Shape& sizes, const Shape& strides, DType dtype) {
  return {sizes, strides,
          start_tensor(dtype, sizes, strides, kFirstTemporary + temporaries_++, kMaxAlignment)
              .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, &kYes)
              .finalize()};
}

Value Graph::temporary(const Shape& sizes, DType dtype) { return temporary(sizes, contiguous_strides(sizes), dtype); }

Value Graph::matmul(const Value& a, const Value& b, const Out& out) {
  const cudnnDataType_t precision = CUDNN_DATA_FLOAT;
  Value c = out ? *out : temporary(a.sizes.with(3, b.sizes[3]));
  graph_.operations.emplace_back(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
      .refer(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a.descriptor)
      .refer(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b.descriptor)
      .refer(CUDNN_ATTR_OPERATION_MATMUL_CDESC, c.descriptor)
      .refer(CUDNN_ATTR_OPERATION_MATMUL_DESC, Descriptor(CUDNN_BACKEND_MATMUL_DESCRIPTOR)
                                                   .set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, &precision)
                                                   .finalize());
  return c;
}

void Graph::limit_product(const Out& rows, const Out& columns, const Out& terms) {
  Descriptor& product = graph_.operations.back();
  if (rows) product.refer(CUDNN_ATTR_OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC, rows->descriptor);
  if (columns) product.refer(CUDNN_ATTR_OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC, columns->descriptor);
  if (terms) product.refer(CUDNN_ATTR_OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC, terms->descriptor);
}

Value Graph::pointwise(cudnnPointwiseMode_t mode, List<Value> args, const Value& out, DType precision, int64_t dim) {
  constexpr std::array kArguments = {CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                                     CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
  const cudnnDataType_t type = data_type(precision);
  Descriptor function(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
  function.set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, &mode)
      .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, &type);
  if (dim >= 0) function.set(CUDNN_ATTR_POINTWISE_AXIS, {dim});
  Descriptor& operation = graph_.operations.emplace_back(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  operation.refer(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function.finalize())
      .refer(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, out.descriptor);
  for (size_t i = 0; i < args.size(); ++i) operation.refer(kArguments[i], args[i].descriptor);
  return out;
}

Value Graph::apply(cudnnPointwiseMode_t mode, List<Value> args, const Out& out) {
  return pointwise(mode, args, out ? *out : temporary(args[0].sizes), kFloat32);
}

Value Graph::index(const Value& model, int64_t dim) {
  return pointwise(CUDNN_POINTWISE_GEN_INDEX, {model}, temporary(model.sizes, kInt32), kInt32, dim);
}

Value Graph::test(cudnnPointwiseMode_t mode, const Value& a, const Value& b) {
  return pointwise(mode, {a, b}, temporary(a.sizes, kBool), kBool);
}

Value Graph::reduce(cudnnReduceTensorOp_t mode, const Value& x, const Value& out) {
  const cudnnDataType_t precision = CUDNN_DATA_FLOAT;
  graph_.operations.emplace_back(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
      .refer(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x.descriptor)
      .refer(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, out.descriptor)
      .refer(CUDNN_ATTR_OPERATION_REDUCTION_DESC,
             Descriptor(CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
                 .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, &precision)
                 .set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, &mode)
                 .finalize());
  return out;
}

Value Graph::bernoulli(double probability, const Value& seed, const Value& offset, const Value& out) {
  const cudnnRngDistribution_t kind = CUDNN_RNG_DISTRIBUTION_BERNOULLI;
  graph_.operations.emplace_back(CUDNN_BACKEND_OPERATION_RNG_DESCRIPTOR)
      .refer(CUDNN_ATTR_OPERATION_RNG_YDESC, out.descriptor)
      .refer(CUDNN_ATTR_OPERATION_RNG_SEED, seed.descriptor)
      .refer(CUDNN_ATTR_OPERATION_RNG_OFFSET_DESC, offset.descriptor)
      .refer(CUDNN_ATTR_OPERATION_RNG_DESC,
             Descriptor(CUDNN_BACKEND_RNG_DESCRIPTOR)
                 .set(CUDNN_ATTR_RNG_DISTRIBUTION, CUDNN_TYPE_RNG_DISTRIBUTION, &kind)
                 .set(CUDNN_ATTR_RNG_BERNOULLI_DIST_PROBABILITY, CUDNN_TYPE_DOUBLE, &probability)
                 .finalize());
  return out;
}

Value Graph::transpose(const Value& x, DType dtype) {
  Value out = temporary(swapped(x.sizes), swapped(x.strides), dtype);
  graph_.operations.emplace_back(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR)
      .refer(CUDNN_ATTR_OPERATION_RESHAPE_XDESC, x.descriptor)
      .refer(CUDNN_ATTR_OPERATION_RESHAPE_YDESC, out.descriptor);
  return out;
}

std::unique_ptr<Executable> Graph::prepare(const char* op) {
  for (Descriptor& operation : graph_.operations) operation.finalize();
  return prepare_graph(op, graph_, signature_, false);
}

}  // namespace weft::nn::cuda
