load("//tools:rules.bzl", "if_cuda", "weft_library", "weft_tests")

weft_library(
    name = "linalg",
    srcs = [
        "cpu/eigen_lu.cc",
        "lu.cc",
    ] + if_cuda(["cuda/cusolver_lu.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = ["//third_party:eigen"] + if_cuda([
        "//third_party:cudart",
        "//third_party:cusolver",
    ]),
    visibility = ["//:above_linalg"],
    deps = [
        "//autograd",
        "//core",
        "//kernels",
        "//ops",
    ],
)

weft_tests(deps = {"lu_test": ["//third_party:eigen"]})
