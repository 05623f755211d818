"""Weft's dependencies: weft_deps() for a WORKSPACE file, and the extension `deps` for MODULE.bazel."""

load("//third_party:cuda.bzl", "cuda_repository")
load("//third_party:environment.bzl", "environment_repository")
load("//third_party:mpi.bzl", "mpi_repository")

# buildifier: disable=unnamed-macro
def weft_deps():
    """Declares @weft_env, @weft_cuda and @weft_mpi. It registers no toolchain."""
    environment_repository(name = "weft_env")
    cuda_repository(name = "weft_cuda")
    mpi_repository(name = "weft_mpi")

deps = module_extension(implementation = lambda _ctx: weft_deps())
