workspace(name = "weft")

# Bazel's own tools load these three, and would download them. Projects that depend on Weft keep the real ones.
local_repository(
    name = "rules_cc",
    path = "third_party/stand_ins/rules_cc",
)

local_repository(
    name = "bazel_skylib",
    path = "third_party/stand_ins/bazel_skylib",
)

local_repository(
    name = "rules_python",
    path = "third_party/stand_ins/rules_python",
)

load("//third_party:cuda.bzl", "cuda_repository")
load("//third_party:environment.bzl", "environment_repository")

environment_repository(name = "weft_env")

cuda_repository(name = "weft_cuda")

register_toolchains("@weft_env//:toolchain")
