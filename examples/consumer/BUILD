load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "train",
    srcs = ["train.cc"],
    copts = ["-std=c++23"],
    deps = ["@weft"],
)

cc_binary(
    name = "solve",
    srcs = ["solve.cc"],
    copts = ["-std=c++23"],
    deps = ["@weft//linalg"],
)

cc_binary(
    name = "buffer",
    srcs = ["buffer.cc"],
    copts = ["-std=c++23"],
    deps = ["@weft//core"],
)
