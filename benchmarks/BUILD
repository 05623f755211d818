load("//tools:rules.bzl", "weft_binary", "weft_library")

weft_library(
    name = "timing",
    hdrs = ["timing.h"],
    deps = ["//core"],
)

[weft_binary(
    name = name,
    srcs = [name + ".cc"],
    deps = [
        ":timing",
        "//:weft",
        "//examples:models",
        "//examples/gpt2:model",
        "//examples/resnet:model",
        "//tools:command_line",
    ],
) for name in [
    "derivatives",
    "linalg",
    "ops",
    "overhead",
    "sweep",
    "train",
]]
