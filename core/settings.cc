#include "weft/core/settings.h"

#include <atomic>

#include "weft/core/error.h"
#include "weft/core/instruction.h"

namespace weft {
namespace {

constexpr int kMostThreads = 1024;

constinit std::atomic<Settings> current;
thread_local constinit bool works_alone = false;

template <class T>
void set(T Settings::* field, T value) {
  flush();  // Recorded work keeps the settings that it was asked for under.
  Settings before = current, after;
  do {
    after = before;
    after.*field = value;
  } while (!current.compare_exchange_weak(before, after));
}

}  // namespace

void set_tf32(bool allowed) { set(&Settings::tf32, allowed); }
void set_deterministic(bool required) { set(&Settings::deterministic, required); }
void set_vendor_kernels(bool preferred) { set(&Settings::vendor_kernels, preferred); }

void set_num_threads(int count) {
  if (count < 0 || count > kMostThreads) fail("set_num_threads", "expected 0 to ", kMostThreads, ", but got ", count);
  set(&Settings::threads, static_cast<int16_t>(count));
}

void keep_ops_on_this_thread() {
  flush();
  works_alone = true;
}

Settings settings() {
  Settings now = current;
  if (works_alone) now.threads = 1;
  return now;
}

}  // namespace weft
