load("//tools:rules.bzl", "if_cuda", "weft_library", "weft_tests")

weft_library(
    name = "profile",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//io",
        "//third_party:json",
    ] + if_cuda(["//third_party:nvtx"]),
    visibility = ["//:above_profile"],
    deps = ["//core"],
)

[weft_library(
    name = name,
    testonly = True,
    srcs = ["testing/nvtx_listener.cc"],
    hdrs = ["testing/nvtx_listener.h"],
    deps = ["//third_party:nvtx"],
) for name in if_cuda(["nvtx_listener"])]

weft_tests(
    need_cuda = ["nvtx_test"],
    deps = {
        "nvtx_test": [":nvtx_listener"],
        "profiler_test": ["//third_party:json"],
    },
)
