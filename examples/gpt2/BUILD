load("//tools:rules.bzl", "weft_binary", "weft_library", "weft_tests")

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

weft_library(
    name = "tokenizer",
    srcs = ["tokenizer.cc"],
    hdrs = ["tokenizer.h"],
    visibility = ["//tests/published:__pkg__"],
    deps = [
        "//examples:support",
        "//third_party:json",
        "//third_party:pcre2",
    ],
)

weft_binary(
    name = "gpt2",
    srcs = ["main.cc"],
    deps = [
        ":model",
        ":tokenizer",
        "//:weft",
        "//examples:support",
        "//tools:command_line",
    ],
)

weft_tests(deps = {"gpt2_test": [
    "//third_party:json",
    ":model",
    ":tokenizer",
]})
