load("//tools:rules.bzl", "embedded_source", "if_cuda", "weft_library", "weft_records", "weft_tests")

embedded_source(
    name = "row_order_source",
    srcs = [
        # do not sort
        "cuda/row_trace.h",
        "cuda/row_order.cuh",
    ],
    constant = "kRowOrder",
)

BACKEND_HEADERS = [
    "backends.h",
    "cpu/block.h",
]

weft_library(
    name = "backends",
    srcs = ["backends.cc"],
    hdrs = BACKEND_HEADERS,
    deps = ["//kernels"],
)

weft_library(
    name = "cpu_loops",
    srcs = glob(["cpu/*_loops.cc"]),
    vectorize = True,
    deps = [
        ":backends",
        "//kernels:eigen_gemm_avx2",
        "//kernels:eigen_gemm_avx512",
        "//kernels:eigen_gemm_baseline",
        "//third_party:onednn",
    ],
)

weft_library(
    name = "eigen_orthogonal",
    srcs = ["cpu/eigen_orthogonal.cc"],
    deps = [
        ":backends",
        "//third_party:eigen",
    ],
)

weft_library(
    name = "linalg",
    srcs = glob(
        ["*.cc"] + if_cuda(["cuda/*.cc"]),
        exclude = [
            "*_test.cc",
            "backends.cc",
        ],
    ),
    hdrs = glob(
        [
            "*.h",
            "cuda/*.h",
        ],
        exclude = BACKEND_HEADERS + ["residuals.h"],
    ) + ["row_order_source.h"],
    implementation_deps = [
        ":backends",
        ":cpu_loops",
        ":eigen_orthogonal",
        "//linalg/batched",
    ] + if_cuda([
        "//third_party:cublas",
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

weft_records(name = "records")

weft_library(
    name = "residuals",
    testonly = True,
    hdrs = ["residuals.h"],
    deps = ["//tests:harness"],
)

weft_tests(deps = {
    "cholesky_test": [":residuals"],
    "lu_test": [
        ":residuals",
        "//third_party:eigen",
    ],
    "orthogonal_test": [":residuals"],
    "records_test": [":records"],
    "solve_test": [":residuals"],
})
