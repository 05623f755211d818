load("//tools:rules.bzl", "weft_library", "weft_tests")

weft_library(
    name = "optim",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//:above_optim"],
    deps = [
        "//autograd",
        "//core",
        "//kernels",
        "//ops",
    ],
)

weft_tests()
