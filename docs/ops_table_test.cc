// The table in docs/ops.md comes from the op records, whose own tests check it against the code.

#include <fstream>
#include <map>
#include <set>

#include "weft/linalg/records/records.h"
#include "weft/nn/records/records.h"
#include "weft/ops/records/records.h"
#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

std::string cell(DTypes taken, DTypes kind) {
  if (taken == (only(kFloat32) | only(kFloat64))) return "| 32, 64 ";
  if (taken == (only(kInt32) | only(kInt64))) return "| 32, 64 ";
  return taken == kind ? "| yes " : "| ";
}

std::string table_of_records() {
  // By the dtypes taken, widest first, and by whether there is a gradient.
  std::map<std::pair<DTypes, bool>, std::set<std::string>, std::greater<>> rows;
  for (const auto records :
       {pointwise_records, reduce_records, shape_records, indexing_records, matmul_records, window_records,
        norm_records, mixing_records, activation_records, loss_records, linalg_records}) {
    for (const OpRecord& record : records()) {
      if (!record.name.contains('/')) rows[{record.dtypes, record.has_gradient}].insert(record.name);
    }
  }
  std::string table = "| Bool | Integer | Float | Complex | Gradient | Ops |\n|---|---|---|---|---|---|\n";
  for (const auto& [key, names] : rows) {
    for (const DTypes kind : {kBools, kIntegers, kFloats, kComplexes}) table += cell(key.first & kind, kind);
    table += key.second ? "| yes |" : "| |";
    for (const std::string& name : names) table += concat(" `", name, '`');
    table += " |\n";
  }
  return table;
}

TEST(Docs, ListEveryRecordedOpWithItsDTypes) {
  const std::string page = concat(std::ifstream("docs/ops.md").rdbuf()), table = table_of_records();
  EXPECT_TRUE(page.contains(table + '\n')) << "docs/ops.md must hold this table:\n" << table;
}

}  // namespace
}  // namespace weft::testing
