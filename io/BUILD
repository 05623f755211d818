load("//tools:rules.bzl", "weft_library", "weft_tests")

weft_library(
    name = "io",
    srcs = [
        "idx.cc",
        "safetensors.cc",
    ],
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//third_party:json",
        "//third_party:zlib",
    ],
    visibility = ["//:above_io"],
    deps = [
        "//core",
        "//ops",
    ],
)

weft_tests(deps = {"idx_test": ["//third_party:zlib"]})
