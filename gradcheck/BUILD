load("//tools:rules.bzl", "weft_library", "weft_tests")

package(default_visibility = ["//:above_gradcheck"])

weft_library(
    name = "gradcheck",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["matchers.h"],
    ),
    deps = [
        "//autograd",
        "//core",
        "//kernels",
        "//ops",
    ],
)

weft_library(
    name = "matchers",
    testonly = True,
    hdrs = ["matchers.h"],
    deps = [
        ":gradcheck",
        "//third_party:gtest",
    ],
)

weft_tests()
