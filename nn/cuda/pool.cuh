namespace weft {

// One thread per V channels of an output pixel. The window is a constant, so its loops unroll and its divisions fold.
template <PoolPass kPass, PoolWindow kWindow, int V, class Wide, class Choice, class Count, class T, class Given,
          class Made>
void pool(const PoolShape& s, const T* in, Given* given, T* out, Made* made) {
  const Count height = is_transposed(kPass) ? s.height : s.pooled_height,
              width = is_transposed(kPass) ? s.width : s.pooled_width;
  const Count thread = global_thread(), groups = s.channels / V, pixel = thread / groups, row = pixel / width,
              image = row / height;
  if (image >= s.images) return;
  constexpr PoolWindow kLocal = kWindow;
  const Pixel p{int64(image), int(row - image * height), int(pixel - row * width), int(thread - pixel * groups) * V};
  Choice* choices = kIsPresent<Given>  ? reinterpret_cast<Choice*>(given)
                    : kIsPresent<Made> ? reinterpret_cast<Choice*>(made)
                                       : nullptr;
  pool_pixel<kPass, V, Wide>(kLocal, s, p, in, choices, out);
}

// kChosenTransposed for small strides, with one thread per V channels of a stride-by-stride cell of the padded image.
// Its pixels lie in the same few windows, which are then read once, and at taps that are constants.
template <PoolWindow kWindow, int V, class Wide, class Count, class T, class Choice>
void unpool_cells(const PoolShape& s, const T* in, const Choice* choices, T* out, Absent*) {
  constexpr PoolAxis kDown = kWindow.down, kAcross = kWindow.across;
  const Count height = PoolAxis(kDown).cells(s.height), width = PoolAxis(kAcross).cells(s.width);
  const Count thread = global_thread(), groups = s.channels / V, cell = thread / groups, row = cell / width,
              image = row / height;
  if (image >= s.images) return;
  const int y = row - image * height, x = cell - row * width, channel = (thread - cell * groups) * V;
  constexpr int kUp = (kDown.size - 1) / kDown.stride + 1, kLeft = (kAcross.size - 1) / kAcross.stride + 1;
  Pack<T, V> values[kUp][kLeft] = {};
  Pack<Choice, V> chosen[kUp][kLeft] = {};
#pragma unroll
  for (int window = 0; window < kUp * kLeft; ++window) {
    const int up = window / kLeft, left = window % kLeft;
    if (y < up || y - up >= s.pooled_height || x < left || x - left >= s.pooled_width) continue;
    const int64 at = s.pooled_at(image, y - up, x - left) + channel;
    values[up][left] = lanes_at<V>(in + at);
    chosen[up][left] = lanes_at<V>(choices + at);
  }
#pragma unroll
  for (int pixel = 0; pixel < kDown.stride * kAcross.stride; ++pixel) {
    const int down = pixel / kAcross.stride, across = pixel % kAcross.stride;
    Wide sums[V] = {};
#pragma unroll
    for (int window = kUp * kLeft - 1; window >= 0; --window) {
      const int up = window / kLeft, left = window % kLeft, i = down + up * kDown.stride,
                j = across + left * kAcross.stride;
      if (i >= kDown.size || j >= kAcross.size) continue;
      WEFT_EACH_LANE if (chosen[up][left].lanes[l] == i * kAcross.size + j) sums[l] += values[up][left].lanes[l];
    }
    Pack<T, V> packed;
    WEFT_EACH_LANE packed.lanes[l] = static_cast<T>(sums[l]);
    const int at_y = y * kDown.stride - kDown.padding + down, at_x = x * kAcross.stride - kAcross.padding + across;
    if (at_y >= 0 && at_y < s.height && at_x >= 0 && at_x < s.width)
      *reinterpret_cast<Pack<T, V>*>(out + s.at(image, at_y, at_x) + channel) = packed;
  }
}

}  // namespace weft
