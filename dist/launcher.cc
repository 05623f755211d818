#include "weft/dist/launcher.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <limits>

#include "weft/core/error.h"

namespace weft::dist {
namespace {

// The names of a launcher's variables.
struct Launcher {
  // Set only by this launcher, and only if it offers MPI.
  const char *sign, *mpi_sign;
  const char *rank, *size, *local_rank, *local_size;
};

// One launcher may start another, so the innermost comes first: torchrun, Open MPI, MPICH, srun. A Slurm batch script
// is one process though it has SLURM_NTASKS, hence the step's variable.
constexpr std::array kLaunchers = {
    Launcher{"WORLD_SIZE", "", "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"},
    Launcher{"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
             "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    Launcher{"MPI_LOCALNRANKS", "PMI_SIZE", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    Launcher{"SLURM_STEP_NUM_TASKS", "PMIX_RANK", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", ""},
};

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool is_set(const char* name) { return !variable(name).empty(); }

int number(const char* name, int least, int most) {
  const std::string text = variable(name);
  int value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || *end != '\0' || value < least || value > most)
    fail("World", name, " must be a number from ", least, " to ", most, ", but is \"", text, '"');
  return value;
}

// Of a Slurm list such as "gpu[03-05,9],other".
std::string first_host(const std::string& list) {
  std::string host;
  bool is_in_brackets = false, is_past_first = false;
  for (const char c : list) {
    if (c == '[' || c == ']') {
      is_in_brackets = c == '[';
      is_past_first = false;
    } else if (is_in_brackets && (c == ',' || c == '-')) {
      is_past_first = true;
    } else if (c == ',') {
      break;
    } else if (!is_past_first) {
      host += c;
    }
  }
  return host;
}

int port() {
  // torchrun's own store listens on MASTER_PORT.
  if (is_set("MASTER_PORT")) return number("MASTER_PORT", 1, 65534) + 1;
  // Jobs that share a machine should differ. The range lies below the ports that Linux hands out.
  const std::string job = concat(variable("SLURM_JOB_ID"), '.', variable("SLURM_STEP_ID"), variable("PMIX_NAMESPACE"));
  return static_cast<int>(20000 + std::hash<std::string>()(job) % 10000);
}

std::string address(bool is_one_machine) {
  if (is_set("NCCL_COMM_ID")) return variable("NCCL_COMM_ID");
  std::string host = variable("MASTER_ADDR");
  if (host.empty()) host = is_one_machine ? "127.0.0.1" : first_host(variable("SLURM_STEP_NODELIST"));
  if (host.empty()) return "";
  const bool is_bare_ipv6 = host.contains(':') && !host.starts_with('[');
  return concat(is_bare_ipv6 ? '[' + host + ']' : host, ':', port());
}

}  // namespace

Placement find_placement() {
  // Job scripts written for PyTorch often export WORLD_SIZE, and leave the rank to srun or mpirun.
  auto launcher =
      std::ranges::find_if(kLaunchers, [](const Launcher& one) { return is_set(one.sign) && is_set(one.rank); });
  if (launcher == kLaunchers.end()) launcher = std::ranges::find_if(kLaunchers, is_set, &Launcher::sign);
  if (launcher == kLaunchers.end()) return {};
  const int size = number(launcher->size, 1, std::numeric_limits<int>::max());
  const int rank = number(launcher->rank, 0, size - 1);
  return {.rank = rank,
          .size = size,
          .local_rank = is_set(launcher->local_rank) ? number(launcher->local_rank, 0, size - 1) : rank,
          .offers_mpi = is_set(launcher->mpi_sign),
          .address = address(variable(launcher->local_size) == variable(launcher->size))};
}

}  // namespace weft::dist
