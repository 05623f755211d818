load(":rules.bzl", "weft_library")

weft_library(
    name = "command_line",
    srcs = ["cli11.cc"],
    hdrs = ["command_line.h"],
    # Parsing a command line takes no time, but optimizing the parser does.
    copts = ["-O0"],
    defines = ["CLI11_COMPILE"],
    visibility = ["//:__subpackages__"],
    deps = ["//third_party:cli11"],
)
