load("//tools:rules.bzl", "if_cuda", "weft_library", "weft_tests")

package(default_visibility = ["//:above_interop"])

weft_library(
    name = "interop",
    srcs = ["blob.cc"],
    hdrs = ["blob.h"],
    deps = ["//core"],
)

# These two are not part of //:weft, so that only their users get DLPack's and Eigen's headers.
weft_library(
    name = "dlpack",
    srcs = ["dlpack.cc"],
    hdrs = ["dlpack.h"],
    deps = [
        ":interop",
        "//third_party:dlpack",
    ],
)

weft_library(
    name = "eigen",
    hdrs = ["eigen.h"],
    deps = [
        ":interop",
        "//third_party:eigen",
    ],
)

weft_tests(
    need_cuda = ["cuda_test"],
    deps = {
        "cuda_test": [":dlpack"] + if_cuda(["//third_party:cudart"]),
        "dlpack_test": [":dlpack"],
        "eigen_test": [":eigen"],
        "threads_test": ["//third_party:openmp"],
    },
)
