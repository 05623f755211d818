#include "weft/io/test_files.h"

namespace weft::testing {
namespace {

constexpr const char* kIndex = "model.safetensors.index.json";

// With shards of 100 bytes: "a" and "b" share the first, and "c" overfills the second.
StateDict weights(double value, Device device = kCpu) {
  const TensorOptions options{kFloat32, device};
  return {{"a", full({10}, value, options)}, {"b", full({15}, value, options)}, {"c", full({5000}, value, options)}};
}

void save(const fs::path& folder, const StateDict& tensors) {
  io::save_safetensors(folder / kIndex, tensors, {{"format", "pt"}}, {.max_shard_bytes = 100});
}

WEFT_DEVICE_SUITE(SaveShards);

TEST_P(SaveShards, WritesHuggingFacesLayout) {
  const fs::path folder = fresh_folder();
  save(folder, weights(1, device()));
  EXPECT_THAT(names_in(folder),
              ElementsAre("model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors", kIndex));
  EXPECT_THAT(contents_of(folder / kIndex), HasSubstr(R"("total_size": 20100)"));
  EXPECT_THAT(contents_of(folder / kIndex), HasSubstr(R"("b": "model-00001-of-00002.safetensors")"));
  for (const fs::path& path : {folder, folder / kIndex}) {
    const auto [tensors, metadata] = io::load_safetensors(path);
    expect_identical(tensors, weights(1));
    EXPECT_EQ(metadata.at("format"), "pt");
  }
}

TEST_P(SaveShards, ReplacesOnlyItsOwnShards) {
  const fs::path folder = fresh_folder();
  write_file(folder / kIndex, R"({"weight_map": {"a": "base.safetensors", "b": "model-00001-of-00002.safetensors"}})");
  write_file(folder / "base.safetensors", "of another model");
  for (const double value : {1, 2, 3}) {
    save(folder, weights(value, device()));
    expect_identical(io::load_safetensors(folder).tensors, weights(value));
    EXPECT_EQ(names_in(folder).size(), 4);
  }
  EXPECT_EQ(contents_of(folder / "base.safetensors"), "of another model");
}

TEST_P(SaveShards, LeavesThePreviousOnesWhenItStopsInTheSecondShard) {
  const fs::path folder = fresh_folder();
  save(folder, weights(1));
  const std::set<std::string> before = names_in(folder);
  const StateDict newer = weights(2, device());
  {
    const FileSizeLimit full_disk(10'000);
    EXPECT_REFUSED(save(folder, newer), "save_safetensors", "File too large");
  }
  EXPECT_EQ(names_in(folder), before);
  expect_killed([&] {
    const FileSizeLimit limit(10'000, true);
    save(folder, newer);
  });
  expect_identical(io::load_safetensors(folder).tensors, weights(1));
  save(folder, newer);
  expect_identical(io::load_safetensors(folder).tensors, newer);
  EXPECT_EQ(names_in(folder).size(), before.size());
}

TEST(Shards, DeletesNoneWhileTheIndexCannotBeRead) {
  const fs::path folder = fresh_folder();
  save(folder, weights(1));
  const std::string index = contents_of(folder / kIndex);
  expect_killed([&] {
    const FileSizeLimit limit(10'000, true);
    save(folder, weights(2));
  });
  write_file(folder / kIndex, "damaged");
  {
    const FileSizeLimit full_disk(10'000);
    EXPECT_REFUSED(save(folder, weights(2)), "save_safetensors", "File too large");
  }
  expect_identical(io::load_safetensors(write_file(folder / kIndex, index)).tensors, weights(1));
  save(folder, weights(3));
  EXPECT_EQ(names_in(folder).size(), 3);
}

TEST(Shards, FollowsTheLinksOfAHubCache) {
  const fs::path root = fresh_folder(), saved = root / "saved";
  for (const char* folder : {"saved", "blobs", "snapshot"}) fs::create_directory(root / folder);
  save(saved, weights(1));
  int blobs = 0;
  for (const std::string& name : names_in(saved)) {
    const std::string blob = concat("blobs/", blobs++);
    fs::rename(saved / name, root / blob);
    fs::create_symlink("../" + blob, root / "snapshot" / name);
  }
  expect_identical(io::load_safetensors(root / "snapshot", {.mmap = true}).tensors, weights(1));
}

TEST(Shards, NamesWhatIsWrong) {
  const fs::path root = fresh_folder(), folder = root / "model";
  fs::create_directory(folder);
  EXPECT_REFUSED(io::load_safetensors(folder), "load_safetensors", "has neither");
  EXPECT_REFUSED(save(folder, {}), "save_safetensors", "at least one tensor");
  EXPECT_REFUSED(io::save_safetensors(folder / kIndex, weights(1), {}, {0}), "save_safetensors", "must be positive");
  io::save_safetensors(root / "outside", weights(1));
  io::save_safetensors(folder / "inside", weights(1));
  const auto index_of = [](const std::string& shard) { return R"({"weight_map": {"z": ")" + shard + "\"}}"; };
  const std::pair<std::string, const char*> cases[] = {
      {index_of("../outside"), "outside the index's folder"},
      {index_of("x/../../outside"), "outside the index's folder"},
      {index_of(root / "outside"), "outside the index's folder"},
      {index_of("inside\\u0000"), "zero byte"},
      {index_of("absent"), "absent: No such file"},
      {index_of("inside"), "\"z\" is not in its shard"},
      {R"({"weight_map": {"a": "inside", "a": "other"}})", "twice"},
      {R"({"model_type": "gpt2"})", "weight_map"},
      {R"({"weight_map": {)", "not valid JSON"},
      {"<html><style>a {}</style>", "HTML"},
  };
  for (const auto& [text, cause] : cases)
    EXPECT_REFUSED(io::load_safetensors(write_file(folder / kIndex, text)), "load_safetensors", cause) << text;
  io::save_safetensors(folder / "model.safetensors", {});
  EXPECT_REFUSED(io::load_safetensors(folder), "load_safetensors", "has both");
}

}  // namespace
}  // namespace weft::testing
