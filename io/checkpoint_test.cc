#include "weft/io/test_files.h"

namespace weft::testing {
namespace {

// A user's own Stateful, which takes whatever it is given.
struct Bag final : Stateful {
  StateDict state_dict() override { return tensors; }
  std::function<void()> prepare_load(const StateDict& state) override {
    return [this, state] { tensors = state; };
  }

  StateDict tensors;
};

WEFT_DEVICE_SUITE(Checkpoint);

TEST_P(Checkpoint, RestoresEveryPartAndTheRandomState) {
  const fs::path path = fresh_folder() / "run.safetensors";
  nn::Linear model(3, 2), new_model(3, 2);
  new_model.to(device());
  Bag bag, new_bag, nothing;
  bag.tensors = awkward_tensors(device());
  bag.tensors["z/complex"] = randn({2, 3}, on(kComplex128)).t();
  manual_seed(~0ULL);
  rand({5});
  io::save_checkpoint(path, {{"model", model}, {"bag", bag}, {"nothing", nothing}}, {{"best", "0.9"}});
  const Tensor next = rand({5}, on());

  manual_seed(1);
  const io::Metadata metadata =
      io::load_checkpoint(path, {{"bag", new_bag}, {"nothing", nothing}, {"model", new_model}});
  EXPECT_EQ(metadata, io::Metadata({{"best", "0.9"}}));
  expect_identical(new_model.state_dict(), model.state_dict());
  expect_identical(new_bag.tensors, bag.tensors);
  expect_identical(rand({5}, on()), next);
  EXPECT_THAT(io::load_safetensors(path).tensors.at("model/bias"), IsNear(model.state_dict().at("bias")));
}

TEST_P(Checkpoint, LoadsAllOrNothing) {
  const fs::path path = fresh_folder() / "run.safetensors";
  nn::Linear saved(3, 2), fitting(3, 2), wider(4, 2);
  fitting.to(device());
  io::save_checkpoint(path, {{"a", saved}, {"b", saved}});
  const Tensor bias = fitting.state_dict().at("bias"), before = bias.clone();
  manual_seed(9);
  const auto expect_refused = [&](const io::CheckpointParts& parts, const char* cause) {
    EXPECT_REFUSED(io::load_checkpoint(path, parts), "load_checkpoint", cause);
    EXPECT_THAT(bias, IsNear(before));
  };
  expect_refused({{"a", fitting}, {"b", wider}}, "part \"b\": [load_state_dict]");
  expect_refused({{"a", fitting}, {"b", saved}, {"c", saved}}, "\"c\" is not in the file");
  expect_refused({{"a", fitting}}, "\"b\" is in the file, but was not given");
  expect_refused({{"a", fitting}, {"a", saved}}, "two parts");

  io::load_checkpoint(path, {{"a", fitting}}, {.partial = true});
  expect_identical(fitting.state_dict(), saved.state_dict());
  EXPECT_EQ(Generator::global().state(), Generator::State{.seed = 9});
}

TEST(CheckpointErrors, NamesWhatIsWrong) {
  const fs::path path = fresh_folder() / "run.safetensors";
  Bag bag;
  EXPECT_REFUSED(io::save_checkpoint(path, {{"a/b", bag}}), "save_checkpoint", "without a '/'");
  EXPECT_REFUSED(io::save_checkpoint(path, {}, {{"weft.checkpoint", "2"}}), "save_checkpoint", "Weft's own");
  EXPECT_REFUSED(io::load_checkpoint(path, {}), "load_checkpoint", "No such file");
  const auto expect_refused = [&](const StateDict& tensors, const io::Metadata& metadata, const char* cause) {
    io::save_safetensors(path, tensors, metadata);
    EXPECT_REFUSED(io::load_checkpoint(path, {}), "load_checkpoint", cause);
  };
  expect_refused({}, {}, "not a checkpoint");
  expect_refused({}, {{"weft.checkpoint", "2"}}, "format version 2, but this release of Weft reads up to 1");
  expect_refused({}, {{"weft.checkpoint", "1"}}, "lacks its random state");
  expect_refused({{"weft.random", tensor({0, 0})}, {"a/x", ones({})}}, {{"weft.checkpoint", "1"}}, "in no part");
}

}  // namespace
}  // namespace weft::testing
