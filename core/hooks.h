#pragma once

#include <functional>
#include <memory>
#include <vector>

namespace weft {

// Takes a hook off again. Dropping the handle leaves the hook on.
class HookHandle {
 public:
  void remove() const { *is_removed_ = true; }
  bool is_removed() const { return *is_removed_; }

 private:
  std::shared_ptr<bool> is_removed_ = std::make_shared<bool>(false);
};

// Users' functions, in the order in which they were added.
template <class Signature>
class Hooks {
 public:
  using Function = std::function<Signature>;

  HookHandle add(Function function) {
    std::erase_if(entries_, [](const Entry& entry) { return entry.handle.is_removed(); });
    return entries_.emplace_back(std::move(function)).handle;
  }

  bool empty() const { return entries_.empty(); }

  // Calls visit(function) for those that have not been removed.
  template <class Visit>
  void for_each(const Visit& visit) const {
    // A copy, because a hook may add another.
    for (const Entry& entry : std::vector(entries_)) {
      if (!entry.handle.is_removed()) visit(entry.function);
    }
  }

 private:
  struct Entry {
    Function function;
    HookHandle handle;
  };

  std::vector<Entry> entries_;
};

}  // namespace weft
