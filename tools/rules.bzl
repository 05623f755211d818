"""C++ rules with Weft's flags and include paths."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("@weft_cuda//:config.bzl", "HAVE_CUDA")

_COPTS = [
    "-std=c++23",
    "-Wall",
    "-Wextra",
    "-Werror",
    # Options are aggregates whose other fields keep their defaults.
    "-Wno-missing-field-initializers",
]

# None of these changes a result: they let loops with square roots, comparisons and overflow vectorize.
_VECTORIZE = ["-O3", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math", "-fwrapv"]

_DEFINES = ["WEFT_CUDA={}".format(int(HAVE_CUDA))]

def _copts():
    # Another project's compiler may have new warnings, which must not stop its build.
    return [option for option in _COPTS if option != "-Werror" or not native.repo_name()]

def if_cuda(items, otherwise = []):
    return items if HAVE_CUDA else otherwise

def weft_library(name, copts = [], vectorize = False, **kwargs):
    """A library whose headers are included as weft/<package>/<file>.h."""
    cc_library(
        name = name,
        copts = _copts() + copts + (_VECTORIZE if vectorize else []),
        include_prefix = "/".join(["weft", native.package_name()]).rstrip("/"),
        local_defines = _DEFINES,
        **kwargs
    )

def weft_binary(name, **kwargs):
    cc_binary(name = name, copts = _copts(), local_defines = _DEFINES, **kwargs)

def _weft_test(name, deps, data, tags):
    cc_test(
        name = name,
        srcs = [name + ".cc"],
        # The code under test is optimized; optimizing the test itself only slows the build.
        copts = _copts() + ["-O0"],
        local_defines = _DEFINES,
        deps = deps + ["//tests:harness", "//third_party:gtest_main"],
        data = data,
        tags = tags,
    )

def embedded_source(name, constant, srcs):
    """Generates <name>.h, with the text of srcs as one string constant for NVRTC, which has no include path."""
    native.genrule(
        name = name,
        srcs = srcs,
        outs = [name + ".h"],
        cmd = """{{
            echo '#pragma once'
            echo 'namespace weft::embedded {{ inline constexpr char {}[] = R"weft('
            grep -hvE '^#(pragma once|include)' $(SRCS)
            echo ')weft"; }}'
        }} > $@""".format(constant),
    )

# buildifier: disable=unnamed-macro
def weft_tests(deps = {}, data = {}, tags = {}, need_cuda = [], leave_out = []):
    """A GoogleTest program for each *_test.cc in the package.

    Args:
      deps: further dependencies, by test name.
      data: files that a test reads, by test name.
      tags: by test name.
      need_cuda: tests that a CPU-only build leaves out.
      leave_out: tests that need something else that this build lacks.
    """
    for source in native.glob(["*_test.cc"]):
        name = source.removesuffix(".cc")
        if name not in leave_out + if_cuda([], otherwise = need_cuda):
            _weft_test(name = name, deps = deps.get(name, []), data = data.get(name, []), tags = tags.get(name, []))

def weft_records(name):
    """The package's op records, which its own tests run and the manual's test reads."""
    weft_library(
        name = name,
        testonly = True,
        srcs = native.glob(["records/*.cc"]),
        hdrs = native.glob(["records/*.h"]),
        copts = ["-O0"],
        visibility = ["//docs:__pkg__"],
        deps = ["//tests:harness"],
    )
