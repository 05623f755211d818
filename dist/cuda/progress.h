#pragma once

namespace weft::dist::cuda {

// Host memory that the GPU uses too. A replayed graph runs no host code, so only the GPU can count its collectives.
// NVRTC compiles this file too.
struct Progress {
  unsigned started, finished;
  // The host sets this before it aborts the collectives, which then end as if they had succeeded.
  unsigned has_failed;
};

}  // namespace weft::dist::cuda
