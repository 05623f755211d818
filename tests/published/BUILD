load("//tools:rules.bzl", "weft_binary")

weft_binary(
    name = "train",
    srcs = ["train.cc"],
    deps = [
        "//:weft",
        "//examples/gpt2:model",
        "//examples/gpt2:tokenizer",
        "//examples/resnet:model",
        "//tools:command_line",
    ],
)
