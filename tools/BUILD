load(":rules.bzl", "weft_library")

weft_library(
    name = "command_line",
    srcs = ["cli11.cc"],
    hdrs = ["command_line.h"],
    defines = ["CLI11_COMPILE"],
    visibility = ["//:__subpackages__"],
    deps = ["//third_party:cli11"],
)
