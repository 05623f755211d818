load("//tools:rules.bzl", "weft_library", "weft_tests")

weft_library(
    name = "harness",
    testonly = True,
    srcs = [
        "array.cc",
        "matchers.cc",
        "op_record.cc",
        "oracles.cc",
    ],
    hdrs = glob(["*.h"]),
    data = ["tsan.supp"],
    visibility = ["//visibility:public"],
    deps = [
        "//:weft",
        "//gradcheck:matchers",
        "//third_party:gtest",
    ],
)

weft_tests(tags = {"endurance_test": ["no_sanitizer"]})
