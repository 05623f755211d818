#include "weft/core/error.h"
#include "weft/dist/transport.h"

namespace weft::dist {

bool has_nccl() { return false; }

std::shared_ptr<Transport> connect_nccl(Member /*member*/, Transport* /*mpi*/, const std::string& /*address*/,
                                        const std::shared_ptr<Health>& health) {
  return adopt_nccl(nullptr, health);
}

std::shared_ptr<Transport> adopt_nccl(ncclComm* /*communicator*/, const std::shared_ptr<Health>& /*health*/) {
  fail("World", "this build of Weft has no NCCL; build it with a CUDA toolkit that has nccl.h and libnccl.so.2");
}

}  // namespace weft::dist
