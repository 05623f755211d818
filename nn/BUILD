load("//tools:rules.bzl", "embedded_source", "if_cuda", "weft_library", "weft_records", "weft_tests")

embedded_source(
    name = "pool_source",
    srcs = [
        # do not sort
        "pool_math.h",
        "cuda/pool.cuh",
    ],
    constant = "kPool",
)

LOOP_HEADERS = [
    "pool_math.h",
    "pool_problem.h",
]

weft_library(
    name = "cpu_loops",
    srcs = ["cpu/pool_loops.cc"],
    hdrs = LOOP_HEADERS,
    vectorize = True,
    deps = ["//kernels"],
)

weft_library(
    name = "nn",
    srcs = glob(
        [
            "*.cc",
            "cpu/*.cc",
        ] + if_cuda(["cuda/*.cc"]),
        exclude = [
            "*_test.cc",
            "cpu/pool_loops.cc",
        ],
    ),
    hdrs = glob(
        ["**/*.h"],
        exclude = LOOP_HEADERS + ["records/*"],
    ) + ["pool_source.h"],
    implementation_deps = [
        ":cpu_loops",
        "//linalg",
        "//third_party:onednn",
    ] + if_cuda([
        "//third_party:cudart",
        "//third_party:cudnn",
    ]),
    visibility = ["//:above_nn"],
    deps = [
        "//autograd",
        "//core",
        "//kernels",
        "//ops",
    ],
)

weft_records(name = "records")

weft_tests(deps = {"records_test": [":records"]})
