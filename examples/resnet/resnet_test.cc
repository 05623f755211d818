#include <png.h>
#include <turbojpeg.h>

#include <fstream>

#include "weft/examples/resnet/classes.h"
#include "weft/examples/resnet/model.h"
#include "weft/examples/resnet/picture.h"
#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

using namespace examples;
using namespace std::string_literals;

std::filesystem::path written(const std::string& name, const std::string& bytes) {
  const std::filesystem::path path = ::testing::TempDir() + name;
  std::filesystem::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

std::string grey_jpeg(const Tensor& pixels) {
  const std::unique_ptr<void, decltype(&tj3Destroy)> encoder(tj3Init(TJINIT_COMPRESS), tj3Destroy);
  tj3Set(encoder.get(), TJPARAM_QUALITY, 100);
  tj3Set(encoder.get(), TJPARAM_SUBSAMP, TJSAMP_GRAY);
  uint8_t* bytes = nullptr;
  size_t size = 0;
  tj3Compress8(encoder.get(), pixels.data<uint8_t>(), static_cast<int>(pixels.size(1)), 0,
               static_cast<int>(pixels.size(0)), TJPF_GRAY, &bytes, &size);
  std::string jpeg(bytes, bytes + size);
  tj3Free(bytes);
  return jpeg;
}

TEST(ResNet, HasThePublishedCountsOfParameters) {
  EXPECT_EQ(ResNet({.depth = 18}).parameter_count(), 11'689'512);
  ResNet deep({.depth = 50});
  EXPECT_EQ(ResNet::from_weights(deep.state_dict()).parameter_count(), 25'557'032);
  EXPECT_REFUSED(ResNet::from_weights({}), "ResNet", "fc.bias");
}

TEST(Picture, TurnsACamerasJpegUpright) {
  const std::string jpeg = grey_jpeg(tensor({{10, 50, 90}, {130, 170, 210}}, {kUInt8}));
  EXPECT_THAT(load_picture(written("plain.jpg", jpeg))[2], Holds({{10, 50, 90}, {130, 170, 210}}, 0.01));
  const std::string turned_clockwise =
      "\xff\xe1\0\x1e"s + "Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0"s;
  EXPECT_THAT(load_picture(written("turned.jpg", std::string(jpeg).insert(2, turned_clockwise)))[0],
              Holds({{130, 10}, {170, 50}, {210, 90}}, 0.01));
  EXPECT_EQ(load_picture(written("stray.jpg", std::string(jpeg).insert(jpeg.size() - 2, 40, 'x'))).size(2), 3);
  EXPECT_REFUSED(load_picture(written("cut.jpg", jpeg.substr(0, jpeg.size() - 20))), "load_picture", "cut.jpg");
  EXPECT_REFUSED(load_picture(written("web.jpg", "RIFF....WEBP")), "load_picture", "neither a JPEG nor a PNG");
}

TEST(Picture, PutsATransparentPngOnWhite) {
  png_image image{.version = PNG_IMAGE_VERSION, .width = 2, .height = 1, .format = PNG_FORMAT_RGBA};
  const std::array<uint8_t, 8> pixels = {10, 20, 30, 255, 1, 2, 3, 0};
  const std::string path = ::testing::TempDir() + "logo.png";
  ASSERT_NE(png_image_write_to_file(&image, path.c_str(), 0, pixels.data(), 0, nullptr), 0);
  const Tensor picture = load_picture(path);
  EXPECT_THAT(picture, Holds({{{10, 255}}, {{20, 255}}, {{30, 255}}}));
  EXPECT_EQ(model_input(picture).sizes(), Shape({3, 224, 224}));
}

TEST(Classes, ComeFromFoldersMetadataOrALabelsFile) {
  for (const char* name : {"dog/b.PNG", "cat/old/a.jpeg", "cat/._a.jpeg", "cat/Thumbs.db", ".git/x.png"})
    written("pets/"s + name, "");
  const LabelledPictures found = find_pictures(::testing::TempDir() + "pets");
  EXPECT_THAT(found.labels, ElementsAre(0, 1));
  EXPECT_THAT(class_names({}, metadata_for(found.classes), 2), ElementsAre("cat", "dog"));
  EXPECT_THAT(class_names(written("labels.txt", "\xef\xbb\xbfone\r\ntwo\r\n\r\n"), {}, 2), ElementsAre("one", "two"));
  EXPECT_THAT(class_names(written("config.json", R"({"id2label": {"1": "b", "0": "a"}})"), {}, 2),
              ElementsAre("a", "b"));
  EXPECT_REFUSED(class_names({}, metadata_for(found.classes), 3), "resnet", "2 labels for 3 classes");
}

}  // namespace
}  // namespace weft::testing
