#include "weft/profile/testing/nvtx_listener.h"

#include <dlfcn.h>
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <cstdlib>

namespace weft::testing {
namespace {

std::vector<std::string> heard;

// Weft opens ranges by name. Others in the process, such as compute-sanitizer, do it with attributes.
thread_local std::vector<bool> is_wefts;

int push(const char* name) {
  is_wefts.push_back(true);
  heard.emplace_back(name);
  return 0;
}

int push_other(const nvtxEventAttributes_t* /*attributes*/) {
  is_wefts.push_back(false);
  return 0;
}

int pop() {
  if (is_wefts.empty() || is_wefts.back()) heard.emplace_back("end");
  if (!is_wefts.empty()) is_wefts.pop_back();
  return 0;
}

}  // namespace

std::vector<std::string>& listen_to_nvtx() {
  Dl_info library{};
  dladdr(&heard, &library);
  setenv("NVTX_INJECTION64_PATH", library.dli_fname, 1);
  return heard;
}

// NOLINTNEXTLINE(readability-identifier-naming): NVTX looks for this name.
extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t table_of) {
  NvtxFunctionTable functions = nullptr;
  unsigned int count = 0;
  static_cast<const NvtxExportTableCallbacks*>(table_of(NVTX_ETID_CALLBACKS))
      ->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &functions, &count);
  *functions[NVTX_CBID_CORE_RangePushA] = reinterpret_cast<NvtxFunctionPointer>(push);
  *functions[NVTX_CBID_CORE_RangePushEx] = reinterpret_cast<NvtxFunctionPointer>(push_other);
  *functions[NVTX_CBID_CORE_RangePop] = reinterpret_cast<NvtxFunctionPointer>(pop);
  return 1;
}

}  // namespace weft::testing
