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

weft_library(
    name = "reference",
    testonly = True,
    hdrs = glob(["reference/*.h"]),
    deps = ["//tests:harness"],
)

weft_tests(deps = {test: [":reference"] for test in [
    "gradients_test",
    "lbfgs_test",
    "pytorch_test",
    "state_test",
]})
