load("//tools:rules.bzl", "if_cuda", "weft_library", "weft_tests")

weft_library(
    name = "compile",
    srcs = glob(
        ["*.cc"] + if_cuda(["cuda/*.cc"]),
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    implementation_deps = if_cuda(["//third_party:cudart"]),
    visibility = ["//:above_compile"],
    deps = [
        "//core",
        "//kernels",
    ],
)

weft_tests()
