#include "weft/examples/resnet/picture.h"

#include <png.h>
#include <turbojpeg.h>

#include "weft/examples/file.h"
#include "weft/weft.h"

namespace weft::examples {
namespace {

constexpr const char* kOp = "load_picture";

Tensor allocate_pixels(const std::string& name, int64_t height, int64_t width, int64_t channels) {
  if (height * width > 1 << 28) fail(kOp, name, " has ", width, " x ", height, " pixels, past the limit of 2^28");
  return empty({height, width, channels}, {kUInt8});
}

// Cameras store the sensor's rows as they are, and say in an Exif tag which way is up: 1 to 8.
uint32_t orientation_of(std::string_view jpeg) {
  const size_t start = jpeg.find(std::string_view("Exif\0\0", 6));
  if (start == std::string_view::npos) return 1;
  const std::string_view exif = jpeg.substr(start + 6);
  const auto number = [&](size_t at, size_t bytes) {
    uint32_t value = 0;
    for (size_t i = 0; i < bytes && at + bytes <= exif.size(); ++i)
      value = value << 8 | static_cast<uint8_t>(exif[at + (exif[0] == 'M' ? i : bytes - 1 - i)]);
    return value;
  };
  const size_t table = number(4, 4);
  for (size_t entry = 0; entry < number(table, 2); ++entry) {
    if (const size_t at = table + 2 + 12 * entry; number(at, 2) == 0x112) return number(at + 8, 2);
  }
  return 1;
}

Tensor upright(Tensor pixels, uint32_t orientation) {
  if (orientation < 2 || orientation > 8) return pixels;
  if (orientation > 4) pixels = pixels.transpose(0, 1);
  const std::array<Shape, 4> flips = {Shape{}, {1}, {0, 1}, {0}};
  return orientation == 5 ? pixels : flip(pixels, flips[(orientation - 1) % 4]);
}

Tensor decode_jpeg(const std::string& name, std::string_view bytes) {
  const std::unique_ptr<void, decltype(&tj3Destroy)> decoder(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
  const auto check = [&](int status) {
    const std::string_view problem = status == 0 ? "" : tj3GetErrorStr(decoder.get());
    // Many real files have a few stray bytes, which cost no pixels.
    if (status != 0 && (tj3GetErrorCode(decoder.get()) == TJERR_FATAL || problem.contains("remature end")))
      fail(kOp, name, ": ", problem);
  };
  const auto get = [&](int parameter) { return tj3Get(decoder.get(), parameter); };
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  check(tj3DecompressHeader(decoder.get(), data, bytes.size()));
  const bool is_ink = get(TJPARAM_COLORSPACE) == TJCS_CMYK || get(TJPARAM_COLORSPACE) == TJCS_YCCK;
  Tensor pixels = allocate_pixels(name, get(TJPARAM_JPEGHEIGHT), get(TJPARAM_JPEGWIDTH), is_ink ? 4 : 3);
  check(tj3Decompress8(decoder.get(), data, bytes.size(), pixels.data<uint8_t>(), 0, is_ink ? TJPF_CMYK : TJPF_RGB));
  // The inks are stored inverted.
  if (is_ink) pixels = round(pixels.narrow(2, 0, 3) * (pixels.narrow(2, 3, 1) / 255)).to(kUInt8);
  return upright(pixels, orientation_of(bytes));
}

Tensor decode_png(const std::string& name, std::string_view bytes) {
  png_image image{.version = PNG_IMAGE_VERSION};
  const std::unique_ptr<png_image, decltype(&png_image_free)> cleanup(&image, png_image_free);
  const auto check = [&](int succeeded) {
    if (succeeded == 0) fail(kOp, name, ": ", static_cast<const char*>(image.message));
  };
  check(png_image_begin_read_from_memory(&image, bytes.data(), bytes.size()));
  image.format = PNG_FORMAT_RGB;
  image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
  Tensor pixels = allocate_pixels(name, image.height, image.width, 3);
  constexpr png_color kWhite{255, 255, 255};
  check(png_image_finish_read(&image, &kWhite, pixels.data<uint8_t>(), 0, nullptr));
  return pixels;
}

}  // namespace

Tensor load_picture(const std::filesystem::path& path) {
  const std::string bytes = read_file(path);
  const bool is_jpeg = bytes.starts_with("\xff\xd8");
  if (!is_jpeg && !bytes.starts_with("\x89PNG")) fail(kOp, path.string(), " is neither a JPEG nor a PNG file");
  return (is_jpeg ? decode_jpeg : decode_png)(path, bytes).permute({2, 0, 1});
}

Tensor model_input(const Tensor& picture, int64_t side) {
  const int64_t crop = std::max<int64_t>(std::min(picture.size(1), picture.size(2)) * 7 / 8, 1);
  const Tensor middle =
      picture.narrow(1, (picture.size(1) - crop) / 2, crop).narrow(2, (picture.size(2) - crop) / 2, crop) / 255;
  // Interpolating would skip pixels when it shrinks.
  const Tensor resized = crop > side ? nn::adaptive_avg_pool2d(middle, side)
                                     : nn::interpolate(middle.unsqueeze(0),
                                                       {.size = {side, side}, .mode = nn::Interpolation::kBilinear})[0];
  return (resized - tensor({0.485, 0.456, 0.406}).view({3, 1, 1})) / tensor({0.229, 0.224, 0.225}).view({3, 1, 1});
}

}  // namespace weft::examples
