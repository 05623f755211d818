#pragma once

// Data-parallel training. It is apart from weft/weft.h, so that other programs need no MPI.

// IWYU pragma: begin_exports
#include "weft/dist/data_parallel.h"
#include "weft/dist/training.h"
#include "weft/dist/world.h"
// IWYU pragma: end_exports
