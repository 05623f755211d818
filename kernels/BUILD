load("//tools:rules.bzl", "embedded_source", "if_cuda", "weft_library", "weft_tests")

package(default_visibility = ["//:above_kernels"])

embedded_source(
    name = "prelude_source",
    srcs = [
        # do not sort
        "//core:half.h",
        "//core:fault.h",
        "//core:random_bits.h",
        "pack.h",
        "scalar_math.h",
        "cuda/prelude.cuh",
    ],
    constant = "kPrelude",
)

embedded_source(
    name = "generated_source",
    srcs = [
        # do not sort
        "cuda/tile.cuh",
        "cuda/reduce.cuh",
    ],
    constant = "kGenerated",
)

embedded_source(
    name = "nonzero_source",
    srcs = [
        # do not sort
        "mask_shape.h",
        "cuda/nonzero.cuh",
    ],
    constant = "kNonzero",
)

embedded_source(
    name = "scan_source",
    srcs = [
        # do not sort
        "scan_shape.h",
        "cuda/scan.cuh",
    ],
    constant = "kScan",
)

embedded_source(
    name = "sort_source",
    srcs = [
        # do not sort
        "sort_key.h",
        "cuda/sort.cuh",
    ],
    constant = "kSort",
)

embedded_source(
    name = "small_gemm_source",
    srcs = [
        # do not sort
        "gemm_shape.h",
        "cuda/small_gemm.cuh",
    ],
    constant = "kSmallGemm",
)

LOOPS = glob(["cpu/*_loops.cc"]) + [
    "cpu/isa.cc",
    "cpu/parallel.cc",
]

LOOP_HEADERS = [
    "cpu/isa.h",
    "cpu/loops.h",
    "cpu/parallel.h",
    "op.h",
    "scalar_math.h",
]

weft_library(
    name = "cpu_loops",
    srcs = LOOPS,
    hdrs = LOOP_HEADERS,
    copts = ["-fopenmp"],
    vectorize = True,
    deps = [
        "//core",
        "//third_party:openmp",
        "//third_party:sleef",
    ],
)

INSTRUCTION_SETS = {
    "avx2": "x86-64-v3",
    "avx512": "x86-64-v4",
    "baseline": "x86-64",
}

[weft_library(
    name = "eigen_gemm_" + isa,
    srcs = ["cpu/eigen_gemm.cc"],
    hdrs = ["cpu/eigen_gemm.h"],
    copts = [
        "-march=" + march,
        "-DWEFT_ISA=" + isa,
        # A namespace of its own keeps the linker from mixing up the copies of Eigen's templates.
        "-DEigen=WeftEigen_" + isa,
    ],
    deps = [
        "//core",
        "//third_party:eigen",
    ],
) for isa, march in INSTRUCTION_SETS.items()]

weft_library(
    name = "kernels",
    srcs = glob(
        [
            "*.cc",
            "cpu/*.cc",
        ] + if_cuda(["cuda/*.cc"]),
        exclude = LOOPS + [
            "**/*_test.cc",
            "cpu/eigen_gemm.cc",
        ],
    ),
    hdrs = glob(
        ["**/*.h"],
        exclude = LOOP_HEADERS + ["cpu/eigen_gemm.h"],
    ) + [
        "generated_source.h",
        "nonzero_source.h",
        "prelude_source.h",
        "scan_source.h",
        "small_gemm_source.h",
        "sort_source.h",
    ],
    implementation_deps = [":eigen_gemm_" + isa for isa in INSTRUCTION_SETS] + [
        "//third_party:onednn",
    ] + if_cuda([
        "//third_party:cublasLt",
        "//third_party:cudart",
        "//third_party:nvrtc",
    ]),
    deps = [
        ":cpu_loops",
        "//core",
    ],
)

weft_tests(
    need_cuda = [
        "library_test",
        "nvrtc_test",
        "small_gemm_test",
    ],
    deps = {
        "disk_cache_test": ["//io:test_files"],
        "library_test": ["//third_party:cudart"],
    },
)
