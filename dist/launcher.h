#pragma once

#include <string>

namespace weft::dist {

// What the launcher's environment variables say of this process.
struct Placement {
  int rank = 0, size = 1;
  // Its number among the ranks of its machine.
  int local_rank = 0;
  // Whether MPI could start under this launcher.
  bool offers_mpi = false;
  // The "host:port" where rank 0 is to listen for NCCL; empty if that is not known.
  std::string address;
};

// That of a world of one if there is no launcher. Throws if the variables make no sense.
Placement find_placement();

}  // namespace weft::dist
