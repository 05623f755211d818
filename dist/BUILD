load("@weft_cuda//:config.bzl", "NCCL_FOLDER")
load("@weft_mpi//:config.bzl", "MPI_FOLDER")
load("//tools:rules.bzl", "embedded_source", "weft_library", "weft_tests")

embedded_source(
    name = "progress_source",
    srcs = [
        # do not sort
        "cuda/progress.h",
        "cuda/progress.cuh",
    ],
    constant = "kProgress",
)

CUDART = ["//third_party:cudart"] if NCCL_FOLDER else []

MPI = ["//third_party:mpi"] if MPI_FOLDER else []

weft_library(
    name = "dist",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_test.cc",
            "no_*.cc",
        ],
    ) + glob([
        "cpu/*.cc" if MPI_FOLDER else "no_mpi.cc",
        "cuda/*.cc" if NCCL_FOLDER else "no_nccl.cc",
    ]),
    hdrs = glob([
        "*.h",
        "cuda/*.h",
    ]) + ["progress_source.h"],
    copts = ["-DWEFT_NCCL_FOLDER='\"{}\"'".format(NCCL_FOLDER)],
    implementation_deps = CUDART + MPI,
    linkopts = ["-ldl"],
    visibility = ["//:above_dist"],
    deps = [
        "//autograd",
        "//compile",
        "//core",
        "//io",
        "//kernels",
        "//nn",
        "//ops",
    ],
)

weft_library(
    name = "testing",
    testonly = True,
    srcs = glob(["testing/*.cc"]),
    hdrs = glob(["testing/*.h"]),
    copts = [
        "-O0",
        "-DWEFT_MPI_FOLDER='\"{}\"'".format(MPI_FOLDER),
    ],
    data = ["testing/mpirun"],
    deps = [
        ":dist",
        "//tests:harness",
    ] + CUDART + MPI,
)

weft_tests(
    leave_out = ([] if MPI_FOLDER else ["mpi_test"]) + ([] if NCCL_FOLDER else ["nccl_test"]),
    deps = {source.removesuffix(".cc"): [":testing"] for source in glob(["*_test.cc"])},
)
