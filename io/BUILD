load("//tools:rules.bzl", "weft_library", "weft_tests")

weft_library(
    name = "io",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["test_files.h"],
    ),
    implementation_deps = [
        "//autograd",
        "//kernels:cpu_loops",
        "//third_party:json",
        "//third_party:openmp",
        "//third_party:zlib",
    ],
    visibility = ["//:above_io"],
    deps = [
        "//core",
        "//ops",
    ],
)

weft_library(
    name = "test_files",
    testonly = True,
    hdrs = ["test_files.h"],
    visibility = ["//kernels:__pkg__"],
    deps = ["//tests:harness"],
)

FILE_TESTS = [
    "checkpoint_test",
    "killed_save_test",
    "npy_test",
    "python_files_test",
    "resume_test",
    "safetensors_test",
    "shards_test",
    "summary_writer_test",
]

weft_tests(
    data = {name: glob(["testdata/**"]) for name in FILE_TESTS},
    deps = {name: [":test_files"] for name in FILE_TESTS} | {
        "data_loader_test": ["//third_party:openmp"],
        "idx_test": ["//third_party:zlib"],
    },
)
