load(":precompiled.bzl", "precompiled_header")
load(":rules.bzl", "COPTS", "weft_library")

package(default_visibility = ["//:__subpackages__"])

STANDARD_HEADERS = "algorithm array atomic bit chrono complex filesystem format functional map memory mutex numeric optional ranges span sstream string variant vector".split(" ")

precompiled_header(
    name = "standard_headers",
    copts = COPTS,
    headers = STANDARD_HEADERS,
)

precompiled_header(
    name = "test_headers",
    copts = COPTS + ["-O0"],
    headers = STANDARD_HEADERS + ["gmock/gmock.h"],
    deps = ["//third_party:gtest"],
)

weft_library(
    name = "command_line",
    srcs = ["cli11.cc"],
    hdrs = ["command_line.h"],
    defines = ["CLI11_COMPILE"],
    deps = ["//third_party:cli11"],
)
