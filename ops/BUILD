load("//tools:rules.bzl", "weft_library", "weft_test")

weft_library(
    name = "ops",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//:above_ops"],
    deps = [
        "//autograd",
        "//core",
        "//kernels",
    ],
)
