load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "dlpack",
    hdrs = ["include/dlpack/dlpack.h"],
    includes = ["include"],
)

cc_library(
    name = "eigen",
    hdrs = glob(["eigen3/**"]),
    includes = ["eigen3"],
)

cc_library(
    name = "gtest",
    srcs = glob(["lib/*"]),
    hdrs = glob(["include/**"]),
    includes = ["include"],
)

cc_binary(
    name = "check_gradient",
    testonly = True,
    srcs = ["check_gradient.cc"],
    copts = ["-std=c++23"],
    deps = [
        ":gtest",
        "@weft//gradcheck:matchers",
    ],
)

cc_binary(
    name = "share_memory",
    srcs = ["share_memory.cc"],
    copts = ["-std=c++23"],
    deps = [
        "@weft//interop:dlpack",
        "@weft//interop:eigen",
    ],
)
