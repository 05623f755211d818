// Files that NumPy and safetensors wrote. testdata/write_python_files.py makes them, and says how they are bundled.

#include "weft/io/test_files.h"

namespace weft::testing {
namespace {

TEST(PythonFiles, LoadInEveryDTypeAndForm) {
  const auto [bundle, expected_names] = io::load_safetensors("io/testdata/python_files.safetensors");
  ASSERT_EQ(expected_names.size(), 188);
  for (const auto& [name, expected_name] : expected_names) {
    SCOPED_TRACE(name);
    const std::vector<uint8_t> bytes = bundle.at(name).to_vector<uint8_t>();
    const std::string path = file_of({bytes.begin(), bytes.end()});
    const Tensor& expected = bundle.at(expected_name);
    for (const bool mmap : {false, true}) {
      const Tensor loaded = name.ends_with(".npy") ? io::load_npy(path, {.mmap = mmap})
                                                   : io::load_safetensors(path, {.mmap = mmap}).tensors.at("x");
      EXPECT_THAT(expected_name, ::testing::StartsWith(concat(loaded.dtype(), '/')));
      const Tensor values = is_complex(loaded.dtype()) ? stack({real(loaded), imag(loaded)}, -1) : loaded;
      expect_identical(values, expected);
      // That comparison is in double precision, which the largest integers exceed.
      if (loaded.dtype() == kInt64) {
        EXPECT_EQ(loaded.to_vector<int64_t>(), expected.to_vector<int64_t>());
      }
    }
  }
}

}  // namespace
}  // namespace weft::testing
