load("//tools:rules.bzl", "weft_binary", "weft_library", "weft_tests")

weft_library(
    name = "models",
    hdrs = ["models.h"],
    visibility = ["//benchmarks:__pkg__"],
    deps = ["//:weft"],
)

weft_library(
    name = "fashion_mnist_support",
    srcs = [
        "fashion_mnist_data.cc",
        "fashion_mnist_options.cc",
    ],
    hdrs = [
        "fashion_mnist_data.h",
        "fashion_mnist_options.h",
        "progress.h",
    ],
    data = glob(["data/fashion_mnist/*"]),
    deps = [
        "//:weft",
        "//third_party:indicators",
        "//tools:command_line",
    ],
)

weft_binary(
    name = "fashion_mnist",
    srcs = ["fashion_mnist.cc"],
    deps = [
        ":fashion_mnist_support",
        ":models",
        "//:weft",
    ],
)

weft_tests(deps = {"fashion_mnist_data_test": [":fashion_mnist_support"]})

weft_library(
    name = "file",
    hdrs = ["file.h"],
    visibility = [":__subpackages__"],
    deps = ["//core"],
)
