#include "weft/profile/testing/nvtx_listener.h"
#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

std::vector<std::string>& heard = listen_to_nvtx();

WEFT_DEVICE_SUITE(Nvtx);

TEST_P(Nvtx, NamesRangesAndLaunchesWithOrWithoutTiming) {
  const Tensor x = ones({8}, on());
  for (const bool nvtx_only : {false, true}) {
    heard.clear();
    Profiler profiler({.nvtx_only = nvtx_only});
    {
      const ProfileRange range("step");
      exp(x);
    }
    const Profile profile = profiler.stop();
    EXPECT_THAT(heard, ElementsAre("step", "exp", "end", "end"));
    EXPECT_EQ(profile.ops.empty(), nvtx_only);
    EXPECT_EQ(profile.ranges.empty(), nvtx_only);
  }
}

TEST_P(Nvtx, EndsRangesWithTheProfilerAndIsSilentWithoutOne) {
  heard.clear();
  std::optional<Profiler> profiler(std::in_place);
  const ProfileRange outlasting("outlasting");
  profiler.reset();
  const ProfileRange unseen("unseen");
  ones({8}, on());
  EXPECT_THAT(heard, ElementsAre("outlasting", "end"));
}

}  // namespace
}  // namespace weft::testing
