#include "weft/examples/fashion_mnist_data.h"

#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

namespace fs = std::filesystem;

const fs::path kShipped = "examples/data/fashion_mnist";

fs::path copy_of_shipped(const std::string& name) {
  const fs::path folder = ::testing::TempDir() + name;
  fs::create_directories(folder);
  for (const auto& file : fs::directory_iterator(kShipped)) {
    fs::copy_file(file, folder / file.path().filename(), fs::copy_options::overwrite_existing);
    fs::permissions(folder / file.path().filename(), fs::perms::owner_all);
  }
  return folder;
}

TEST(FashionMnist, ShipsANormalizedSubset) {
  const auto [images, labels] = examples::load_fashion_mnist(kShipped, "train", kCpu);
  EXPECT_EQ(images.sizes(), Shape({6000, 1, 28, 28}));
  EXPECT_THAT(images.mean(), Holds(0, 0.01));
  EXPECT_THAT(stddev(images), Holds(1, 0.01));
  EXPECT_THAT(labels[Slice(0, 5)], Holds({9, 0, 0, 3, 0}));
  EXPECT_EQ(examples::load_fashion_mnist(kShipped, "t10k", kCpu).labels.numel(), 1000);
}

TEST(FashionMnist, NamesTheFileThatIsWrong) {
  const fs::path folder = copy_of_shipped("damaged");
  fs::remove(folder / "t10k-labels-idx1-ubyte.gz");
  EXPECT_REFUSED(examples::load_fashion_mnist(folder, "t10k", kCpu), "fashion_mnist", "t10k-labels-idx1-ubyte");
  fs::copy_file(folder / "train-labels-idx1-ubyte.gz", folder / "t10k-labels-idx1-ubyte.gz");
  EXPECT_REFUSED(examples::load_fashion_mnist(folder, "t10k", kCpu), "fashion_mnist",
                 "ubyte.gz does not hold 1000 labels");
  fs::resize_file(folder / "train-images-idx3-ubyte.gz", 100'000);
  EXPECT_REFUSED(examples::load_fashion_mnist(folder, "train", kCpu), "load_idx",
                 "train-images-idx3-ubyte.gz: the file is truncated");
}

}  // namespace
}  // namespace weft::testing
