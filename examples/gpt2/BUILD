load("//tools:rules.bzl", "weft_library")

weft_library(
    name = "model",
    srcs = ["model.cc"],
    hdrs = ["model.h"],
    visibility = [
        "//benchmarks:__pkg__",
        "//tests/published:__pkg__",
    ],
    deps = ["//:weft"],
)
