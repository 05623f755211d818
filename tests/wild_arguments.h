#pragma once

// Seeded arguments of every type that a public op takes. Most are plausible alone, so that a call gets past its first
// check, and few fit together.

#include <deque>
#include <limits>
#include <random>

#include "weft/weft.h"

namespace weft::testing {

class WildArguments {
  template <class T>
  struct Owning : std::type_identity<T> {};
  template <class T>
  struct Owning<List<T>> : std::type_identity<std::vector<T>> {};

 public:
  WildArguments(unsigned seed, Device device) : engine_(seed), device_(device), has_one_size_(seed % 3 != 0) {
    usual_sizes_ = fresh_sizes();
    usual_dtype_ = one_in(3) ? fresh_dtype() : kFloat32;
  }

  // Something that converts to a parameter of type T, and owns what that would borrow.
  template <class T>
  typename Owning<std::remove_cvref_t<T>>::type make() {
    return draw(std::type_identity<std::remove_cvref_t<T>>());
  }

  // All the defined ones so far.
  const std::vector<Tensor>& tensors() const { return tensors_; }

 private:
  template <class T>
  using Type = std::type_identity<T>;
  template <class T, class... Choices>
  static constexpr bool kIsAnyOf = (std::same_as<T, Choices> || ...);
  static constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();

  bool one_in(unsigned count) { return engine_() % count == 0; }
  template <class T>
  T among(std::initializer_list<T> choices) {
    return choices.begin()[engine_() % choices.size()];
  }
  DType fresh_dtype() { return static_cast<DType>(engine_() % (static_cast<int>(kComplex128) + 1)); }
  Shape fresh_sizes() {
    Shape sizes;
    for (int rank = among({0, 1, 1, 2, 2, 2, 3, 3, 4, 4, 4, 5, kMaxRank}); rank > 0; --rank)
      sizes.push_back(rank > 5 ? 1 : has_one_size_ ? 2 : one_in(12) ? 0 : among({1, 2, 2, 2, 3}));
    return sizes;
  }

  Tensor draw(Type<Tensor> /*type*/) {
    // Later parameters are often optional.
    if (one_in(tensors_.size() < 2 ? 25 : 4)) return {};
    const Shape sizes = !one_in(3) ? usual_sizes_ : one_in(2) ? Shape{2} : fresh_sizes();
    const DType dtype = one_in(4) ? among({kInt64, kInt64, kBool, kInt32, fresh_dtype()}) : usual_dtype_;
    const Device device = one_in(10) ? kCpu : device_;
    Tensor tensor =
        (one_in(10) ? full(sizes, make<double>()) : rand(sizes, {}, Generator(engine_())) * among({2, 2, 3}))
            .to(dtype)
            .to(device);
    if (tensor.dim() > 1 && one_in(5)) tensor = tensor.mT();
    if (tensor.dim() > 0 && tensor.size(0) == 1 && one_in(3)) tensor = tensor.expand(tensor.sizes().with(0, 2));
    return tensors_.emplace_back(tensor.detach().requires_grad_(is_inexact(dtype) && one_in(2)));
  }
  int64_t draw(Type<int64_t> /*type*/) {
    return one_in(8) ? among<int64_t>({kLargest, kLargest - 1, -kLargest - 1, -kLargest, kLargest / 2 + 1, 1LL << 44})
                     : among({-9, -3, -2, -1, -1, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 3, 4, 9});
  }
  int draw(Type<int> /*type*/) { return static_cast<int>(make<int64_t>() >> (one_in(4) ? 32 : 0)); }
  bool draw(Type<bool> /*type*/) { return one_in(2); }
  double draw(Type<double> /*type*/) {
    return one_in(4) ? among({kInfinity, -kInfinity, std::numeric_limits<double>::quiet_NaN(), 1e300, -1e300, 1e-300})
                     : among({-1.0, 0.0, 0.25, 0.5, 1.0, 2.0});
  }
  Scalar draw(Type<Scalar> /*type*/) {
    if (one_in(8)) return std::complex{make<double>(), make<double>()};
    return one_in(2) ? Scalar(make<int64_t>()) : Scalar(make<double>());
  }
  // Including one that does not exist.
  Device draw(Type<Device> /*type*/) { return one_in(8) ? Device::cuda(kMaxGpus - 1) : one_in(4) ? kCpu : device_; }
  DType draw(Type<DType> /*type*/) { return fresh_dtype(); }
  Generator draw(Type<Generator> /*type*/) { return Generator(engine_()); }
  Shape draw(Type<Shape> /*type*/) { return one_in(2) ? fresh_sizes() : Shape(make<List<int64_t>>()); }
  Dims draw(Type<Dims> /*type*/) { return make<List<int64_t>>(); }
  std::string_view draw(Type<std::string_view> /*type*/) {
    return among<std::string_view>({"ij,jk", "ii->i", "...i,...i->...", "i,i,i", "bij,bjk->bki", "i->ii", "->", "..i"});
  }
  Operand draw(Type<Operand> /*type*/) {
    if (one_in(4)) return one_in(2) ? Operand(make<int64_t>()) : Operand(make<double>());
    return borrowed_.emplace_back(make<Tensor>());
  }
  Index draw(Type<Index> /*type*/) {
    if (one_in(4)) return make<Slice>();
    if (one_in(4)) return among({kEllipsis, kNewAxis});
    if (one_in(2)) return make<int64_t>();
    const Tensor positions = make<Tensor>();
    return positions.defined() && !is_complex(positions.dtype()) ? positions.to(among({kInt64, kInt64, kBool}))
                                                                 : positions;
  }
  Slice draw(Type<Slice> /*type*/) {
    return Slice{make<std::optional<int64_t>>(), make<std::optional<int64_t>>(), make<int64_t>()};
  }
  nn::Pair draw(Type<nn::Pair> /*type*/) {
    return one_in(2) ? nn::Pair(1) : nn::Pair{make<int64_t>(), make<int64_t>()};
  }
  nn::Padding draw(Type<nn::Padding> /*type*/) { return {make<nn::Pair>(), one_in(4)}; }

  template <class T>
  std::optional<T> draw(Type<std::optional<T>> /*type*/) {
    return one_in(2) ? std::nullopt : std::optional<T>(make<T>());
  }
  template <class T>
  std::vector<T> draw(Type<List<T>> /*type*/) {
    std::vector<T> items;
    for (int count = among({0, 1, 1, 2, 2, 2, 3, 4}); count > 0; --count) items.push_back(make<T>());
    return items;
  }
  template <class T>
    requires std::is_enum_v<T>
  T draw(Type<T> /*type*/) {
    constexpr int kCount = kIsAnyOf<T, nn::Reduce, nn::PadMode>             ? 4
                           : kIsAnyOf<T, nn::Interpolation, linalg::QrMode> ? 3
                                                                            : 2;
    return static_cast<T>(engine_() % kCount);
  }
  // Options: the defaults, with a few fields changed.
  template <class T>
    requires std::is_aggregate_v<T>
  T draw(Type<T> /*type*/) {
    T options{};
    const auto vary = [&]<class... Fields>(Fields&... fields) {
      ((one_in(sizeof...(fields)) ? void(fields = make<Fields>()) : void()), ...);
    };
    if constexpr (kIsAnyOf<T, nn::ConvTransposeOptions>) {
      auto& [a, b, c, d, e] = options;
      vary(a, b, c, d, e);
    } else if constexpr (kIsAnyOf<T, nn::ConvOptions, nn::AttentionOptions, nn::InterpolateOptions,
                                  nn::CrossEntropyOptions, nn::MaxPoolOptions, nn::AvgPoolOptions>) {
      auto& [a, b, c, d] = options;
      vary(a, b, c, d);
    } else if constexpr (kIsAnyOf<T, TensorOptions, CloseOptions, nn::NllLossOptions, nn::BinaryCrossEntropyOptions,
                                  nn::BatchNormOptions, linalg::TriangularOptions>) {
      auto& [a, b, c] = options;
      vary(a, b, c);
    } else {
      auto& [a, b] = options;
      vary(a, b);
    }
    return options;
  }

  std::mt19937 engine_;
  Device device_;
  // Whether every dimension has size 2, so that shapes fit wherever ranks do.
  bool has_one_size_;
  Shape usual_sizes_;
  DType usual_dtype_;
  std::vector<Tensor> tensors_;
  // By Operands.
  std::deque<Tensor> borrowed_;
};

}  // namespace weft::testing
