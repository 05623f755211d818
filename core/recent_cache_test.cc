#include "weft/core/recent_cache.h"

#include <gtest/gtest.h>

namespace weft {
namespace {

TEST(RecentCache, KeepsWhatIsInUseAndTheFirstValueOfAKey) {
  RecentCache<int, int> cache(8);
  for (int key = 0; key < 100; ++key) {
    EXPECT_EQ(*cache.keep(key, std::make_shared<int>(key)), key);
    EXPECT_EQ(*cache.keep(0, std::make_shared<int>(key)), 0);
  }
  EXPECT_EQ(cache.find(1), nullptr);
}

TEST(RecentCache, StaysWithinItsCapacityWhenOldEntriesAreRevisited) {
  RecentCache<int, int> cache(8);
  const auto shared = std::make_shared<int>();
  for (int key = 0; key < 100; ++key) {
    for (int earlier = key - 1; earlier >= 0; --earlier) cache.find(earlier);
    cache.keep(key, shared);
    EXPECT_LE(shared.use_count() - 1, 8);
  }
}

}  // namespace
}  // namespace weft
