load("//tools:rules.bzl", "weft_library", "weft_tests")

genrule(
    name = "extract_samples",
    srcs = glob(["*.md"]) + ["//:README.md"],
    outs = ["samples.inc"],
    cmd = "awk -f $(location samples.awk) $(SRCS) > $@",
    tools = ["samples.awk"],
)

weft_library(
    name = "samples",
    testonly = True,
    hdrs = ["samples.inc"],
)

weft_tests(
    data = {"ops_table_test": ["ops.md"]},
    deps = {
        "ops_table_test": [
            "//linalg:records",
            "//nn:records",
            "//ops:records",
        ],
        "samples_test": [
            ":samples",
            "//interop:eigen",
            "//dist",
        ],
    },
)
