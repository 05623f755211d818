#include "weft/kernels/cpu/onednn.h"

#include <algorithm>
#include <future>
#include <unordered_map>
#include <utility>

#include "weft/core/per_thread.h"
#include "weft/kernels/cpu/parallel.h"

namespace weft::kernels::cpu {
namespace {

constexpr size_t kCacheLine = 64;

struct ThreadStream : dnnl::stream {
  ThreadStream() : dnnl::stream(onednn_engine()) {}
};

size_t padded(size_t bytes) { return (bytes + kCacheLine - 1) / kCacheLine * kCacheLine; }

}  // namespace

const dnnl::engine& onednn_engine() {
  make_threads_fork_safe();
  static const auto& engine = *new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

dnnl::memory::desc describe(DType dtype, const Shape& sizes, const Shape& strides) {
  const auto type = dtype == kFloat32 ? dnnl::memory::data_type::f32 : dnnl::memory::data_type::bf16;
  return {dnnl::memory::dims(sizes.begin(), sizes.end()), type, dnnl::memory::dims(strides.begin(), strides.end())};
}

dnnl::memory::desc in_any_layout(const dnnl::memory::desc& given) {
  return {given.get_dims(), given.get_data_type(), dnnl::memory::format_tag::any};
}

dnnl::primitive_attr shared_attributes() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  return attributes;
}

OnednnExecutable::OnednnExecutable(const dnnl::primitive_desc& description, const std::vector<Argument>& arguments)
    : primitive_(description), scratch_(description.scratchpad_desc()), workspace_bytes_(padded(scratch_.get_size())) {
  for (const Argument& argument : arguments) {
    Binding binding{argument, description.query_md(dnnl::query::exec_arg_md, argument.role)};
    if (binding.wanted != argument.layout) {
      const bool is_output = &argument == &arguments.back();
      binding.reorder =
          dnnl::reorder(dnnl::reorder::primitive_desc(onednn_engine(), is_output ? binding.wanted : argument.layout,
                                                      onednn_engine(), is_output ? argument.layout : binding.wanted));
      binding.staging = std::exchange(workspace_bytes_, workspace_bytes_ + padded(binding.wanted.get_size()));
    }
    bindings_.push_back(binding);
  }
  if (workspace_bytes_ > 0) workspace_bytes_ += kCacheLine;
}

void OnednnExecutable::launch(const Launch& launch) const {
  // Within the host's parallel region there would be no team, and a convolution's barriers would wait for one forever.
  if (threads_ > 1 && is_in_parallel_region() && primitive_.get_kind() != dnnl::primitive::kind::matmul)
    return std::async(std::launch::async, [&] { OnednnExecutable::launch(launch); }).get();
  const ThreadCountGuard threads(std::min(threads_, get_num_threads()));
  dnnl::stream& stream = per_thread<ThreadStream>();
  const auto address = reinterpret_cast<uintptr_t>(launch.workspace);
  std::byte* workspace = static_cast<std::byte*>(launch.workspace) + (padded(address) - address);
  std::unordered_map<int, dnnl::memory> memories;
  if (workspace != nullptr) memories[DNNL_ARG_SCRATCHPAD] = {scratch_, onednn_engine(), workspace};
  dnnl::memory given;
  for (const Binding& binding : bindings_) {
    dnnl::memory& used = memories[binding.given.role] =
        given = {binding.given.layout, onednn_engine(), launch.data[binding.given.operand]};
    if (!binding.reorder) continue;
    used = {binding.wanted, onednn_engine(), workspace + binding.staging};
    if (&binding != &bindings_.back()) binding.reorder.execute(stream, given, used);
  }
  primitive_.execute(stream, memories);
  if (const Binding& output = bindings_.back(); output.reorder)
    output.reorder.execute(stream, memories[output.given.role], given);
  stream.wait();
}

}  // namespace weft::kernels::cpu
