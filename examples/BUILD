load("//tools:rules.bzl", "weft_binary", "weft_library", "weft_tests")

weft_library(
    name = "models",
    hdrs = [
        "models.h",
        "poisson.h",
    ],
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
        "//dist",
    ],
)

weft_binary(
    name = "gaussian_process",
    srcs = ["gaussian_process.cc"],
    deps = [
        "//:weft",
        "//tools:command_line",
    ],
)

weft_binary(
    name = "pinn",
    srcs = ["pinn.cc"],
    deps = [
        ":models",
        "//tools:command_line",
    ],
)

weft_library(
    name = "custom_op",
    hdrs = ["custom_op.h"],
    deps = ["//:weft"],
)

weft_tests(deps = {
    "custom_op_test": [":custom_op"],
    "fashion_mnist_data_test": [":fashion_mnist_support"],
})

weft_library(
    name = "support",
    hdrs = [
        "divergence.h",
        "file.h",
    ],
    visibility = [":__subpackages__"],
    deps = ["//:weft"],
)
