#include "weft/compile/communication.h"
#include "weft/compile/passes.h"
#include "weft/tests/testing.h"

namespace weft::testing {
namespace {

class Sending final : public compiler::Communication {
 public:
  using Communication::Communication;
  std::unique_ptr<Executable> prepare(const Signature& /*signature*/) const override { return nullptr; }
};

constexpr Sending kSend("send");
constexpr PerDevice kCompute("compute", nullptr, nullptr);

TEST(Branches, StartEachCollectiveBesideTheRestOfBackward) {
  constexpr int kLayers = 12, kStatus = 0, kFirstGradient = 100;
  compiler::Work work{.device = kCuda};
  const auto add = [&](const Primitive& primitive, std::string name, std::vector<compiler::View> inputs,
                       std::vector<compiler::View> outputs) {
    work.tasks.push_back(
        {.call = compiler::Call{&primitive, std::move(inputs), std::move(outputs)}, .ops = {std::move(name)}});
  };
  for (int layer = 1; layer <= kLayers; ++layer) {
    const compiler::View gradient{kFirstGradient + layer};
    add(kCompute, concat("data ", layer), {{layer}}, {{layer + 1}});
    if (layer % 4 != 0) continue;
    add(kCompute, concat("weight ", layer), {{layer + 1}}, {gradient});
    add(kSend, concat("send ", layer), {gradient, {kStatus}}, {gradient, {kStatus}});
  }
  add(kSend, "barrier", {{kStatus}}, {{kStatus}});
  compiler::assign_branches(work);

  std::vector<std::string> order;
  for (const compiler::Task& task : work.tasks) order.push_back(concat(task.ops[0], " on ", task.branch));
  EXPECT_THAT(std::span(order).subspan(3, 4),
              ElementsAre("data 4 on 0", "weight 4 on 2", "send 4 on 3", "data 5 on 0"));
}

}  // namespace
}  // namespace weft::testing
