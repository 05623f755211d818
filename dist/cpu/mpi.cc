// Only MPI's C interface is linked.
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "weft/core/error.h"
#include "weft/dist/transport.h"

namespace weft::dist {
namespace {

using Kind = Exchange::Kind;

constinit std::atomic<bool> has_any_failed = false;

bool is_finalized() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  return finalized != 0;
}

// Unless the host has done so.
void initialize() {
  if (is_finalized()) fail("World", "MPI has been finalized");
  int is_initialized = 0, provided = 0;
  MPI_Initialized(&is_initialized);
  if (is_initialized != 0) return;
  if (MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided) != MPI_SUCCESS)
    fail("World", "MPI could not start");
  // Finalizing waits for every rank. Without it, the launcher ends the job, as it should after a failure.
  constexpr auto kFinalize = [](int exit_status, void* /*argument*/) {
    if (exit_status == 0 && !has_any_failed && !is_finalized()) MPI_Finalize();
  };
  on_exit(kFinalize, nullptr);
}

MPI_Datatype type_of(DType dtype) {
  switch (dtype) {
    case kInt32: return MPI_INT32_T;
    case kInt64: return MPI_INT64_T;
    case kFloat32: return MPI_FLOAT;
    case kFloat64: return MPI_DOUBLE;
    default: return MPI_UINT8_T;
  }
}

class Mpi final : public Transport {
 public:
  Mpi(MPI_Comm original, std::shared_ptr<Health> health) : health_(std::move(health)) {
    complete([&](MPI_Request* request) { return MPI_Comm_idup(original, &lent_->communicator, request); });
    MPI_Comm_set_errhandler(lent_->communicator, MPI_ERRORS_RETURN);
    MPI_Comm_rank(lent_->communicator, &member_.rank);
    MPI_Comm_size(lent_->communicator, &member_.size);
  }

  ~Mpi() override {
    if (health_->has_failed()) has_any_failed = true;
    if (!health_->has_failed() && !is_finalized()) MPI_Comm_free(&lent_->communicator);
  }

  Member member() const override { return member_; }
  void admit() override { health_->check(); }

  void run(const Exchange& exchange, Stream /*stream*/) override {
    health_->check();
    if (!std::in_range<int>(exchange.count)) fail(kCollectiveOp, "the tensor is too large for MPI's 32-bit counts");
    const size_t bytes = exchange.count * itemsize(exchange.dtype);
    const bool gathers = exchange.kind == Kind::kAllGather;
    const size_t total = gathers ? bytes * member_.size : bytes;
    std::vector<std::byte>& buffer = lent_->buffer;
    if (buffer.size() < total) buffer.resize(total);
    std::memcpy(buffer.data() + (gathers ? bytes * member_.rank : 0), exchange.input, bytes);
    complete([&](MPI_Request* request) { return start(exchange, request); });
    std::memcpy(exchange.output, buffer.data(), total);
  }

 private:
  // What MPI writes to. A collective cannot be cancelled, so it is never given a tensor's own memory.
  struct Lent {
    MPI_Comm communicator = MPI_COMM_NULL;
    std::vector<std::byte> buffer;
  };

  int start(const Exchange& exchange, MPI_Request* request) {
    void* data = lent_->buffer.data();
    const int count = static_cast<int>(exchange.count);
    MPI_Datatype type = type_of(exchange.dtype);
    MPI_Comm all = lent_->communicator;
    switch (exchange.kind) {
      case Kind::kSum: return MPI_Iallreduce(MPI_IN_PLACE, data, count, type, MPI_SUM, all, request);
      case Kind::kMin: return MPI_Iallreduce(MPI_IN_PLACE, data, count, type, MPI_MIN, all, request);
      case Kind::kMax: return MPI_Iallreduce(MPI_IN_PLACE, data, count, type, MPI_MAX, all, request);
      case Kind::kBroadcast: return MPI_Ibcast(data, count, type, exchange.root, all, request);
      default: return MPI_Iallgather(MPI_IN_PLACE, count, type, data, count, type, all, request);
    }
  }

  void check(int status) {
    if (status == MPI_SUCCESS) return;
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    MPI_Error_string(status, text.data(), &length);
    health_->note_failure(concat("a rank may have died: MPI failed with ", text.data()));
    health_->check();
  }

  void complete(const std::function<int(MPI_Request*)>& begin) try {
    MPI_Request request = MPI_REQUEST_NULL;
    check(begin(&request));
    health_->wait_until([&] {
      int is_done = 0;
      check(MPI_Test(&request, &is_done, MPI_STATUS_IGNORE));
      return is_done != 0;
    });
  } catch (const Error&) {
    has_any_failed = true;
    std::ignore = lent_.release();  // The request is still open, and a late rank may yet answer it.
    throw;
  }

  std::shared_ptr<Health> health_;
  std::unique_ptr<Lent> lent_ = std::make_unique<Lent>();
  Member member_;
};

}  // namespace

bool has_mpi() { return true; }

std::shared_ptr<Transport> connect_mpi(std::optional<int> communicator, const std::shared_ptr<Health>& health) {
  initialize();
  MPI_Comm original = communicator ? MPI_Comm_f2c(*communicator) : MPI_COMM_WORLD;
  if (original == MPI_COMM_NULL || original == MPI_Comm{}) fail("World", "the MPI communicator is null or unknown");
  return std::make_shared<Mpi>(original, health);
}

}  // namespace weft::dist
