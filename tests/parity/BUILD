load("//tools:rules.bzl", "weft_binary", "weft_library")

weft_library(
    name = "cases",
    testonly = True,
    srcs = [
        "arguments.cc",
        "linalg_ops.cc",
        "nn_ops.cc",
        "tensor_ops.cc",
    ],
    hdrs = glob(["*.h"]),
    deps = [
        "//:weft",
        "//tests:harness",
        "//third_party:json",
    ],
)

weft_binary(
    name = "run",
    testonly = True,
    srcs = ["run.cc"],
    deps = [
        ":cases",
        "//:weft",
        "//tools:command_line",
    ],
)
