load("//tools:rules.bzl", "weft_library", "weft_records", "weft_tests")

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

weft_records(name = "records")

weft_tests(deps = {"records_test": [":records"]})
