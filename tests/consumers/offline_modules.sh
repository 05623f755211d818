#!/usr/bin/env bash
# Usage: tests/consumers/offline_modules.sh FOLDER
# Writes stand-ins for the modules that Bazel itself would download, and prints the bazelrc lines that select them.
set -euo pipefail
# shellcheck source=tools/environment.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../tools/environment.sh"

mkdir -p "$1"
cd "$1"
cp -r "$weft_root"/third_party/stand_ins/* "$weft_home"/build/share/bazel/install/*/platforms .
for name in apple_support buildozer platforms protobuf rules_{cc,java,license,proto,python} zlib; do
  mkdir -p "$name"
  echo "module(name = '$name')" >"$name/MODULE.bazel"
  echo "common --override_module=$name=$PWD/$name"
done
echo 'use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")' >>platforms/MODULE.bazel
for name in bazel_skylib rules_cc rules_python; do
  echo "common --override_repository=$name=$PWD/$name"
done
