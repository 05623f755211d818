#pragma once

// What a DataLoader draws from: a number of samples, each of the same few tensors, such as an image and a label.

#include <array>
#include <functional>
#include <tuple>
#include <type_traits>
#include <vector>

#include "weft/core/generator.h"
#include "weft/core/tensor.h"

namespace weft::io {

// A dataset, without the count of its fields in the type.
struct BatchSource {
  int64_t size;
  // Where `gather` takes its indices.
  Device device;
  // One tensor per field, for a vector of int64 indices. Its random numbers depend only on `seed` and the indices.
  std::function<std::vector<Tensor>(const Tensor& indices, uint64_t seed)> gather;
};

// What dataset() returns. kFields counts a sample's tensors.
template <size_t kFields>
struct Dataset {
  BatchSource source;

  int64_t size() const { return source.size; }
};

namespace detail {

template <class Key>
using Fetch = std::function<std::vector<Tensor>(Key, const Generator&)>;

BatchSource source_of_tensors(std::vector<Tensor> tensors);
BatchSource source_of_samples(int64_t size, Fetch<int64_t> sample);
BatchSource source_of_batches(int64_t size, Fetch<const std::vector<int64_t>&> batch);

template <class Key, class Function>
auto make_dataset(BatchSource (*make_source)(int64_t, Fetch<Key>), int64_t size, Function function) {
  auto call = [function = std::move(function)](Key key, const Generator& generator) {
    if constexpr (std::is_invocable_v<const Function&, Key, const Generator&>) {
      return function(key, generator);
    } else {
      return function(key);
    }
  };
  constexpr size_t kFields = std::tuple_size_v<std::invoke_result_t<decltype(call), Key, const Generator&>>;
  return Dataset<kFields>{make_source(size, [call = std::move(call)](Key key, const Generator& generator) {
    return std::apply([](const auto&... fields) { return std::vector<Tensor>{fields...}; }, call(key, generator));
  })};
}

}  // namespace detail

// Sample i is row i of each tensor. They share one device, on which each batch is gathered in one op per tensor.
template <std::same_as<Tensor>... Others>
Dataset<1 + sizeof...(Others)> dataset(const Tensor& first, const Others&... others) {
  return {detail::source_of_tensors({first, others...})};
}

// Sample i is function(i) or function(i, generator): an array, pair or tuple of tensors, which a batch stacks.
// Workers call it at the same time. The Generator depends only on the loader's seed, the epoch and i. Drawing from the
// global one is an error, because the numbers would depend on the workers' timing.
template <class Function>
auto dataset(int64_t size, Function function) {
  return detail::make_dataset<int64_t>(detail::source_of_samples, size, std::move(function));
}

// The same, but the function takes a std::vector<int64_t> of indices and returns their whole batch. It is for samples
// that need padding, or that are cheaper to make together.
template <class Function>
auto batched_dataset(int64_t size, Function function) {
  return detail::make_dataset<const std::vector<int64_t>&>(detail::source_of_batches, size, std::move(function));
}

}  // namespace weft::io
