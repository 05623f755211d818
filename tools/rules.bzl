"""C++ rules with Weft's flags and include paths."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("@weft_cuda//:config.bzl", "HAVE_CUDA")

COPTS = [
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

# By the options, other than macros, that they were compiled with.
_PRECOMPILED = {(): "//tools:standard_headers", ("-O0",): "//tools:test_headers"}

def _compilation(copts = [], deps = [], deps_attribute = "deps"):
    """The attributes that give a target Weft's options, followed by `copts`."""
    if native.repo_name():
        # Another project's compiler may have new warnings, which must not stop its build, and may not be GCC.
        copts = [option for option in COPTS if option != "-Werror"] + copts
    else:
        header = _PRECOMPILED.get(tuple([option for option in copts if not option.startswith("-D")]))
        copts = COPTS + copts + (["-include", "$(BINDIR)/tools/{}.h".format(Label(header).name)] if header else [])
        deps = deps + ([header] if header else [])
    return {"copts": copts, "local_defines": _DEFINES, deps_attribute: deps}

def if_cuda(items, otherwise = []):
    return items if HAVE_CUDA else otherwise

def weft_library(name, copts = [], vectorize = False, implementation_deps = [], **kwargs):
    """A library whose headers are included as weft/<package>/<file>.h."""
    cc_library(
        name = name,
        include_prefix = "/".join(["weft", native.package_name()]).rstrip("/"),
        **(_compilation(copts + (_VECTORIZE if vectorize else []), implementation_deps, "implementation_deps") | kwargs)
    )

def weft_binary(name, deps = [], **kwargs):
    cc_binary(name = name, **(_compilation(deps = deps) | kwargs))

def _weft_test(name, deps, data, tags):
    cc_test(
        name = name,
        srcs = [name + ".cc"],
        data = data,
        tags = tags,
        # The code under test is optimized; optimizing the test itself only slows the build.
        **_compilation(["-O0"], deps + ["//tests:harness", "//third_party:gtest_main"])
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
