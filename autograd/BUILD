load("//tools:rules.bzl", "weft_library", "weft_tests")

weft_library(
    name = "autograd",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//:above_autograd"],
    deps = [
        "//core",
        "//kernels",
    ],
)

weft_tests()
