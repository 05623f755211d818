load("//tools:rules.bzl", "weft_binary")

# The targets and all of Weft that they need. tools/fuzz puts instrumented copies of the code under test in front of it.
weft_binary(
    name = "libtargets.so",
    testonly = True,
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    linkshared = True,
    deps = ["//io"],
)
