load("//tools:rules.bzl", "embedded_source", "weft_library")

SOURCES = {
    "blocked": "kBlocked",
    "factor": "kFactor",
    "solve": "kSolve",
}

[embedded_source(
    name = name + "_source",
    srcs = [
        # do not sort
        "shapes.h",
        "pivoting.cuh",
        name + ".cuh",
    ],
    constant = constant,
) for name, constant in SOURCES.items()]

weft_library(
    name = "batched",
    srcs = ["batched_lu.cc"],
    hdrs = glob(["*.h"]) + [name + "_source.h" for name in SOURCES],
    visibility = ["//linalg:__pkg__"],
    deps = [
        "//core",
        "//kernels",
    ],
)
