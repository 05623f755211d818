load("//tools:rules.bzl", "weft_binary", "weft_library", "weft_tests")

weft_library(
    name = "timing",
    hdrs = ["timing.h"],
    deps = ["//core"],
)

weft_library(
    name = "workloads",
    srcs = [
        "other_models.cc",
        "workloads.cc",
    ],
    hdrs = [
        "other_models.h",
        "workloads.h",
    ],
    implementation_deps = [
        "//examples:models",
        "//examples/gpt2:model",
        "//examples/resnet:model",
    ],
    deps = ["//:weft"],
)

[weft_binary(
    name = name,
    srcs = [name + ".cc"],
    deps = [
        ":timing",
        ":workloads",
        "//:weft",
        "//examples:models",
        "//tools:command_line",
    ] + (["//dist"] if name == "train" else []),
) for name in [
    "derivatives",
    "io",
    "losses",
    "linalg",
    "ops",
    "overhead",
    "sweep",
    "train",
]]

weft_tests(deps = {"other_models_test": [":workloads"]})
