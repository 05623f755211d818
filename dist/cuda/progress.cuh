#include "weft/dist/cuda/progress.h"

// One thread of each runs before and after every collective.

extern "C" __global__ void weft_collective_started(weft::dist::cuda::Progress* progress) {
  atomicAdd(&progress->started, 1U);
  __threadfence_system();
}

extern "C" __global__ void weft_collective_finished(weft::dist::cuda::Progress* progress, int* status) {
  *status = *static_cast<volatile unsigned*>(&progress->has_failed);
  atomicAdd(&progress->finished, 1U);
  __threadfence_system();
}
