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
    name = "inputs",
    srcs = [
        "classes.cc",
        "picture.cc",
    ],
    hdrs = [
        "classes.h",
        "picture.h",
    ],
    deps = [
        "//:weft",
        "//examples:support",
        "//third_party:json",
        "//third_party:png",
        "//third_party:turbojpeg",
    ],
)

weft_binary(
    name = "resnet",
    srcs = ["main.cc"],
    deps = [
        ":inputs",
        ":model",
        "//:weft",
        "//examples:support",
        "//tools:command_line",
    ],
)

weft_tests(deps = {"resnet_test": [
    ":inputs",
    ":model",
]})
