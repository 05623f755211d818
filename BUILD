load("//tools:rules.bzl", "weft_library")

# Each package may use only those before it. Tests may use anything, through //tests:harness.
LAYERS = [
    "core",
    "interop",
    "kernels",
    "autograd",
    "ops",
    "compile",
    "gradcheck",
    "linalg",
    "nn",
    "optim",
    "io",
    "profile",
    "dist",
]

[package_group(
    name = "above_" + layer,
    packages = ["-//{}/...".format(lower) for lower in LAYERS[:position]] + ["public"],
) for position, layer in enumerate(LAYERS)]

exports_files(["README.md"])

weft_library(
    name = "weft",
    hdrs = ["weft.h"],
    visibility = ["//visibility:public"],
    # Programs name //dist themselves, so that only they link MPI.
    deps = ["//" + layer for layer in LAYERS if layer != "dist"],
)
