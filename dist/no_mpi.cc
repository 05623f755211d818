#include "weft/core/error.h"
#include "weft/dist/transport.h"

namespace weft::dist {

bool has_mpi() { return false; }

std::shared_ptr<Transport> connect_mpi(std::optional<int> /*communicator*/, const std::shared_ptr<Health>& /*health*/) {
  fail("World", "this build of Weft has no MPI; build it with --config=mpi");
}

}  // namespace weft::dist
