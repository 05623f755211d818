#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <utility>

namespace weft {

// A bounded cache that threads share. When its young half is full, that replaces the old half, so what stays in use
// stays cached.
template <class Key, class Value>
class RecentCache {
 public:
  explicit RecentCache(size_t capacity) : half_capacity_(capacity / 2) {}

  // Null if it has none.
  std::shared_ptr<Value> find(const Key& key) { return keep(key, nullptr); }

  // Adds the value, unless the key has one already. Returns the one that the key then has.
  std::shared_ptr<Value> keep(const Key& key, std::shared_ptr<Value> value) {
    // These outlive the lock, because a value's destructor may be slow.
    Entries dropped;
    typename Entries::node_type older;
    const std::scoped_lock lock(mutex_);
    if (const auto found = young_.find(key); found != young_.end()) return found->second;
    older = old_.extract(key);
    if (older) value.swap(older.mapped());
    if (value == nullptr) return nullptr;
    if (young_.size() >= half_capacity_) dropped = std::exchange(old_, std::exchange(young_, {}));
    return young_[key] = std::move(value);
  }

 private:
  using Entries = std::map<Key, std::shared_ptr<Value>>;

  const size_t half_capacity_;
  std::mutex mutex_;
  Entries young_, old_;
};

}  // namespace weft
