#pragma once

// Pooling of one pixel, for V neighbouring channels of dense (images, height, width, channels) tensors. NVRTC
// compiles this file too. A "choice" is the place of a maximum within its window, which usually fits in a byte.

#include "weft/kernels/pack.h"
#include "weft/kernels/scalar_math.h"

// GCC vectorizes these loops only if it has not unrolled them first.
#ifdef __CUDACC_RTC__
#define WEFT_EACH_LANE for (int l = 0; l < V; ++l)
#else
#define WEFT_EACH_LANE _Pragma("GCC unroll 1") for (int l = 0; l < V; ++l)
#endif

namespace weft {

// One direction of a window.
struct PoolAxis {
  int size, stride, padding, dilation;

  int start(int pooled) const { return pooled * stride - padding; }
  // The window's first tap that is not in the padding before the image.
  int first_within(int pooled) const { return start(pooled) >= 0 ? 0 : (dilation - 1 - start(pooled)) / dilation; }
  // The first and last pooled positions whose windows reach this position.
  int first_reaching(int position) const {
    return (math::maximum(position + padding - dilation * (size - 1), 0) + stride - 1) / stride;
  }
  int last_reaching(int position, int pooled_length) const {
    return math::minimum((position + padding) / stride, pooled_length - 1);
  }
  // How many strides cover the image and the padding before it.
  int cells(int length) const { return (length + padding + stride - 1) / stride; }
  int count(int pooled, int length, bool counts_padding) const {
    const int margin = counts_padding ? padding : 0;
    return math::minimum(start(pooled) + size, length + margin) - math::maximum(start(pooled), -margin);
  }
};

struct PoolWindow {
  PoolAxis down, across;
  bool counts_padding;
};

struct PoolShape {
  long long images;
  int height, width, pooled_height, pooled_width, channels;

  long long at(long long image, int y, int x) const { return ((image * height + y) * width + x) * channels; }
  long long pooled_at(long long image, int y, int x) const {
    return ((image * pooled_height + y) * pooled_width + x) * channels;
  }
};

struct Pixel {
  long long image;
  int y, x, channel;
};

enum class PoolPass : unsigned char {
  // Writes maxima and, if wanted, their choices.
  kMax,
  // With the choices given, pooling is linear. So is averaging, which has none. Each has a transpose.
  kChosen,
  kChosenTransposed,
  kAverage,
  kAverageTransposed,
};

constexpr bool is_transposed(PoolPass pass) {
  return pass == PoolPass::kChosenTransposed || pass == PoolPass::kAverageTransposed;
}

// A GPU reads the lanes in one access, and the CPU's loops read them where they are.
#ifdef __CUDACC_RTC__
template <class T, int V>
using LanesAt = Pack<T, V>;
#else
template <class T, int V>
using LanesAt = const Pack<T, V>&;
#endif

template <int V, class T>
LanesAt<T, V> lanes_at(const T* address) {
  return *reinterpret_cast<const Pack<T, V>*>(address);
}

// Calls visit(offset of the input, choice) for each input pixel in a pooled pixel's window.
template <class Visit>
void for_each_in_window(const PoolWindow& w, const PoolShape& s, const Pixel& p, const Visit& visit) {
  for (int i = 0; i < w.down.size; ++i) {
    for (int j = 0; j < w.across.size; ++j) {
      const int y = w.down.start(p.y) + i * w.down.dilation, x = w.across.start(p.x) + j * w.across.dilation;
      if (y >= 0 && y < s.height && x >= 0 && x < s.width)
        visit(s.at(p.image, y, x) + p.channel, i * w.across.size + j);
    }
  }
}

// Calls visit(pooled y, pooled x, choice) for each window that holds an input pixel.
template <class Visit>
void for_each_window_over(const PoolWindow& w, const PoolShape& s, const Pixel& p, const Visit& visit) {
  for (int y = w.down.first_reaching(p.y); y <= w.down.last_reaching(p.y, s.pooled_height); ++y) {
    for (int x = w.across.first_reaching(p.x); x <= w.across.last_reaching(p.x, s.pooled_width); ++x) {
      const int i = p.y - w.down.start(y), j = p.x - w.across.start(x);
      if (w.down.dilation == 1 && w.across.dilation == 1) {
        visit(y, x, i * w.across.size + j);
      } else if (i % w.down.dilation == 0 && j % w.across.dilation == 0) {
        visit(y, x, i / w.down.dilation * w.across.size + j / w.across.dilation);
      }
    }
  }
}

// Writes one pixel of `out`, computing in Wide. Transposed passes gather too, so no pass needs atomics.
template <PoolPass kPass, int V, class Wide, class T, class Choice>
void pool_pixel(const PoolWindow& w, const PoolShape& s, const Pixel& p, const T* in, Choice* choices, T* out) {
  const long long here = (is_transposed(kPass) ? s.at(p.image, p.y, p.x) : s.pooled_at(p.image, p.y, p.x)) + p.channel;
  const auto window_count = [&](int y, int x) {
    return static_cast<Wide>(w.down.count(y, s.height, w.counts_padding) *
                             w.across.count(x, s.width, w.counts_padding));
  };
  Wide results[V] = {};
  if constexpr (kPass == PoolPass::kMax) {
    int chosen[V];
    WEFT_EACH_LANE chosen[l] = w.down.first_within(p.y) * w.across.size + w.across.first_within(p.x);
    WEFT_EACH_LANE results[l] = math::log(Wide{0});  // Minus infinity, for which NVRTC has no name.
    for_each_in_window(w, s, p, [&](long long at, int choice) {
      const Pack<T, V>& values = lanes_at<V>(in + at);
      WEFT_EACH_LANE {
        const Wide value = values.lanes[l];
        const bool wins = (value > results[l]) | (value != value);
        results[l] = wins ? value : results[l];
        chosen[l] = wins ? choice : chosen[l];
      }
    });
    Pack<Choice, V> packed;
    WEFT_EACH_LANE packed.lanes[l] = static_cast<Choice>(chosen[l]);
    if (choices != nullptr) *reinterpret_cast<Pack<Choice, V>*>(choices + here) = packed;
  } else {
    const auto add = [&](long long at, long long pooled, int choice, Wide count) {
      const Pack<T, V>& values = lanes_at<V>(in + at);
      if constexpr (kPass == PoolPass::kChosen || kPass == PoolPass::kChosenTransposed) {
        const Pack<Choice, V>& chosen = lanes_at<V>(choices + pooled);
        WEFT_EACH_LANE results[l] += chosen.lanes[l] == choice ? static_cast<Wide>(values.lanes[l]) : 0;
      } else {
        WEFT_EACH_LANE results[l] += values.lanes[l] / count;
      }
    };
    if constexpr (is_transposed(kPass)) {
      for_each_window_over(w, s, p, [&](int y, int x, int choice) {
        const long long pooled = s.pooled_at(p.image, y, x) + p.channel;
        add(pooled, pooled, choice, window_count(y, x));
      });
    } else {
      for_each_in_window(w, s, p, [&](long long at, int choice) { add(at, here, choice, 1); });
      WEFT_EACH_LANE results[l] /= kPass == PoolPass::kAverage ? window_count(p.y, p.x) : 1;
    }
  }
  Pack<T, V> packed;
  WEFT_EACH_LANE packed.lanes[l] = static_cast<T>(results[l]);
  *reinterpret_cast<Pack<T, V>*>(out + here) = packed;
}

}  // namespace weft
