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

load("//:deps.bzl", "weft_deps")

weft_deps()

register_toolchains("@weft_env//:toolchain")
