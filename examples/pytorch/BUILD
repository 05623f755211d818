load("//tools:rules.bzl", "weft_binary")

weft_binary(
    name = "liblayer.so",
    srcs = ["layer.cc"],
    data = ["share_tensors.py"],
    linkshared = True,
    deps = [
        "//:weft",
        "//interop:dlpack",
    ],
)
