#pragma once

#include "weft/core/instruction.h"
#include "weft/kernels/builder.h"

namespace weft::kernels {

// The executable for programs that do not depend on each other, on the signature's device.
std::unique_ptr<Executable> prepare_programs(std::vector<Program> programs, const Signature& signature);

// A primitive whose work is programs, which compile() can fuse with those of other instructions.
class ProgramPrimitive : public Primitive {
 public:
  using Primitive::Primitive;

  // They must not depend on each other.
  virtual std::vector<Program> programs(const Signature& signature) const = 0;
  std::unique_ptr<Executable> prepare(const Signature& signature) const final {
    return prepare_programs(programs(signature), signature);
  }

 protected:
  ~ProgramPrimitive() = default;
};

// A primitive whose kernel is generated, for both devices, from a function that writes its Program.
class Formula final : public ProgramPrimitive {
 public:
  // It runs once for each signature, not for each launch.
  using Body = void (*)(Builder&);

  // With a Group, an instruction lists any number of groups of operands. The body is applied to each group, and a
  // GPU runs many of them in one launch.
  struct Group {
    int inputs, outputs;
  };

  constexpr Formula(const char* name, Body body, Group group = {})
      : ProgramPrimitive(name), body_(body), group_(group) {}

  std::vector<Program> programs(const Signature& signature) const override;

 private:
  Body body_;
  Group group_;
};

}  // namespace weft::kernels
