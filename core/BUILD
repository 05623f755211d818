load("//tools:rules.bzl", "if_cuda", "weft_library", "weft_tests")

package(default_visibility = ["//visibility:public"])

# NVRTC receives these as text.
exports_files([
    "fault.h",
    "half.h",
    "random_bits.h",
])

weft_library(
    name = "core",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_test.cc",
            "no_gpu_runtime.cc",
        ],
    ) + if_cuda(
        ["cuda/runtime.cc"],
        otherwise = ["no_gpu_runtime.cc"],
    ),
    hdrs = glob(["*.h"]) + if_cuda(["cuda/runtime.h"]),
    implementation_deps = if_cuda(["//third_party:cudart"]),
    linkopts = ["-pthread"] + if_cuda(["-ldl"]),
)

weft_tests()
