load(":rules.bzl", "weft_library")

weft_library(
    name = "command_line",
    hdrs = ["command_line.h"],
    visibility = ["//:__subpackages__"],
    deps = ["//third_party:cli11"],
)
