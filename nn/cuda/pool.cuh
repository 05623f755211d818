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

}  // namespace weft
