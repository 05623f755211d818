load("@rules_cc//cc:defs.bzl", "cc_binary")

# cc_shared_library would drop the linkopts of third-party libraries.
cc_binary(
    name = "libweft.so",
    additional_linker_inputs = ["hidden.lds"],
    linkopts = [
        "-Wl,--version-script=$(location hidden.lds)",
        "-Wl,-soname,libweft.so",
        "-Wl,--no-undefined",
    ],
    linkshared = True,
    # It is empty without the option that tools/package passes.
    tags = ["manual"],
    deps = [
        "//:weft",
        "//dist",
        "//interop:dlpack",
    ],
)
